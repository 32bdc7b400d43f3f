//! The Landlock rules of one command: what it may read, write and connect to.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{ABI, Access, AccessFs, BitFlags, PathBeneath, RulesetAttr, RulesetCreatedAttr, Scope};
use rustix::fs::{Mode, OFlags, open};

use super::checked;
use crate::sandbox::Reach;

/// From this version on, Landlock decides which Unix sockets can be reached.
pub(super) const SOCKETS_ABI: i32 = 9;
const SCOPES_ABI: i32 = 6;
/// The first version in which a file can move from one folder to another, which every build tool does.
const LEAST_ABI: i32 = 2;

/// The other devices are disks, terminals and cameras.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub(super) struct Ruleset {
    descriptor: OwnedFd,
    /// The rights that apply to a device on this kernel.
    device_rights: u64,
}

pub(super) fn abi() -> io::Result<i32> {
    // SAFETY: with no attributes and flag 1, the call only reports the version.
    match unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) } as i32 {
        abi @ LEAST_ABI.. => Ok(abi.min(SOCKETS_ABI)),
        _ => Err(io::Error::other("Landlock is turned off, or the kernel is older than 5.19")),
    }
}

impl Ruleset {
    /// Without mounts, these rules hide and protect too. The price is that nothing new can be made beside such a path.
    pub(super) fn new(reach: &Reach, abi: i32, has_mounts: bool) -> io::Result<Self> {
        let version = ABI::from(abi);
        let read = AccessFs::from_read(version);
        let write = AccessFs::from_all(version) & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar);
        let devices = [PathBuf::from("/dev")];
        let hidden = [&devices[..], if has_mounts { &[] } else { &reach.hidden }].concat();

        let mut grants = vec![(PathBuf::from("/"), AccessFs::ReadDir.into())];
        grants.extend(
            around(Path::new("/"), &hidden).into_iter().chain(reach.readable.iter().cloned()).map(|path| (path, read)),
        );
        grants.extend(DEVICES.map(|device| (device.into(), write)));
        let spared = if has_mounts { Vec::new() } else { [&reach.hidden[..], &reach.read_only].concat() };
        grants.extend(reach.writable.iter().flat_map(|path| around(path, &spared)).map(|path| (path, write)));
        grants.extend(reach.sockets.iter().map(|socket| (socket.clone(), AccessFs::ResolveUnix.into())));

        let build = || {
            let mut ruleset = landlock::Ruleset::default().handle_access(AccessFs::from_all(version))?;
            if abi >= SCOPES_ABI && (reach.has_network || !has_mounts) {
                ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
            }
            if abi >= SCOPES_ABI && !reach.signals_others {
                ruleset = ruleset.scope(Scope::Signal)?;
            }
            let rules =
                grants.iter().filter_map(|(path, rights)| rule(path, *rights & AccessFs::from_all(version), version));
            ruleset.create()?.add_rules(rules.map(Ok::<_, landlock::RulesetError>))
        };
        let descriptor = Option::from(build().map_err(io::Error::other)?)
            .ok_or_else(|| io::Error::other("Landlock made no rules"))?;
        Ok(Self { descriptor, device_rights: (write & AccessFs::from_file(version)).bits() })
    }

    /// Adds the pseudo-terminals that were mounted after the fork.
    pub(super) fn allow_terminals(&self) -> io::Result<()> {
        #[repr(C, packed)]
        struct PathRule {
            rights: u64,
            descriptor: i32,
        }
        for path in [c"/dev/pts", c"/dev/ptmx"] {
            let file = open(path, OFlags::PATH, Mode::empty())?;
            let rule = PathRule { rights: self.device_rights, descriptor: file.as_raw_fd() };
            // SAFETY: rule type 1 takes this structure, which outlives the call.
            checked(unsafe { libc::syscall(libc::SYS_landlock_add_rule, self.descriptor.as_raw_fd(), 1, &rule, 0) })?;
        }
        Ok(())
    }

    pub(super) fn enforce(&self) -> io::Result<()> {
        // SAFETY: a plain call on a descriptor that is open.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.descriptor.as_raw_fd(), 0) })
    }
}

/// The fewest paths that cover all of `path` but for what is `hidden`. Landlock can only grant.
fn around(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let mut inside = hidden.iter().filter(|hidden| hidden.starts_with(path)).peekable();
    if inside.peek().is_none() {
        return vec![path.into()];
    }
    if inside.any(|hidden| hidden == path) {
        return Vec::new();
    }
    // A link grants nothing: what it leads to is covered, or hidden, under its own name.
    let entries = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.flat_map(|entry| around(&entry.path(), hidden)).collect()
}

fn rule(path: &Path, rights: BitFlags<AccessFs>, version: ABI) -> Option<PathBeneath<std::fs::File>> {
    let file = std::fs::File::from(open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
    let rights = if file.metadata().ok()?.is_dir() { rights } else { rights & AccessFs::from_file(version) };
    (!rights.is_empty()).then(|| PathBeneath::new(file, rights))
}
