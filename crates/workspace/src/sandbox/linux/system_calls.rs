//! The seccomp filter: the system calls that reach past Landlock and the namespaces.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

const FORBIDDEN: &[libc::c_long] = &[
    // These make sockets and open files without passing this filter.
    libc::SYS_io_uring_setup,
    libc::SYS_open_by_handle_at,
    // The kernel's keyrings hold credentials.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Landlock stops the older ways to change mounts.
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_open_tree,
    // No build needs these, and many kernel exploits do.
    libc::SYS_bpf,
    libc::SYS_userfaultfd,
];

/// On x86-64 each call has a second number, with this bit set.
const X32: libc::c_long = if cfg!(target_arch = "x86_64") { 0x4000_0000 } else { 0 };
const X32_IOCTL: libc::c_long = X32 | 514;

/// A refused call fails with "Permission denied".
pub(super) fn filter(allows_internet_sockets: bool, allows_unix_sockets: bool) -> io::Result<BpfProgram> {
    let build = || -> Result<BpfProgram, BackendError> {
        let rule = |conditions: &[(u8, seccompiler::SeccompCmpOp, i32)]| {
            let condition = |(index, test, value): &(u8, seccompiler::SeccompCmpOp, i32)| {
                SeccompCondition::new(*index, SeccompCmpArgLen::Dword, test.clone(), *value as u64)
            };
            SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
        };
        let mut families = vec![libc::AF_NETLINK];
        families.extend(allows_internet_sockets.then_some([libc::AF_INET, libc::AF_INET6]).into_iter().flatten());
        families.extend(allows_unix_sockets.then_some(libc::AF_UNIX));

        let mut refused: BTreeMap<_, _> = FORBIDDEN.iter().map(|call| (*call, Vec::new())).collect();
        refused.insert(
            libc::SYS_socket,
            vec![rule(&families.into_iter().map(|family| (0, Ne, family)).collect::<Vec<_>>())?],
        );
        if !allows_unix_sockets {
            // Either half of such a pair can send to any path. A raw one is the same thing.
            refused.insert(libc::SYS_socketpair, vec![rule(&[(1, MaskedEq(0xe), libc::SOCK_DGRAM)])?]);
        }
        // These type into a terminal.
        let typing = vec![rule(&[(1, Eq, libc::TIOCSTI as i32)])?, rule(&[(1, Eq, libc::TIOCLINUX as i32)])?];
        refused.insert(libc::SYS_ioctl, typing);
        let second_numbers =
            refused.keys().map(|call| (if *call == libc::SYS_ioctl { X32_IOCTL } else { X32 | call }, Vec::new()));
        refused.extend(second_numbers.filter(|_| X32 != 0).collect::<Vec<_>>());
        SeccompFilter::new(
            refused,
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EACCES as u32),
            std::env::consts::ARCH.try_into()?,
        )?
        .try_into()
    };
    build().map_err(io::Error::other)
}
