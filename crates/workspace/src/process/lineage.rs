//! Finds and signals what a command has started. Like the supervisor that calls it, it never allocates.
//!
//! Linux hands orphans to the supervisor, so `setsid`, `nohup` and double forks do not get away. Elsewhere only the
//! shell's own process group is known.
#![allow(unsafe_code, reason = "these calls have no safe interface that takes raw ids")]

use libc::{c_int, pid_t};

pub(super) const SEES_ORPHANS: bool = cfg!(target_os = "linux");

/// Returns whether the group has any process.
pub(super) fn signal_group(group: pid_t, signal: c_int) -> bool {
    // SAFETY: a plain call. Groups 0 and 1 would mean "mine" and "everyone".
    group > 1 && unsafe { libc::killpg(group, signal) } == 0
}

pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        // Under another name it survives a `pkill -9 skiff`, and so can clean up after one.
        let _ = rustix::thread::set_name(c"supervisor");
    }
}

/// A descriptor that Skiff itself inherited would be a way out of the sandbox.
pub(super) fn close_on_exec_from(first: c_int) {
    #[cfg(target_os = "linux")]
    // SAFETY: this only sets a flag.
    if unsafe { libc::syscall(libc::SYS_close_range, first, c_int::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
        return;
    }
    for descriptor in first..256 {
        // SAFETY: as above.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

pub(super) fn close_descriptors_from(first: c_int) {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller uses none of these descriptors again.
    if unsafe { libc::syscall(libc::SYS_close_range, first, c_int::MAX, 0) } == 0 {
        return;
    }
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    for descriptor in first..limit.unwrap_or(u64::MAX).min(1 << 16) as c_int {
        // SAFETY: as above.
        unsafe { libc::close(descriptor) };
    }
}

/// Visits the process group of each child of this process.
pub(super) fn for_each_group(shell: pid_t, mut visit: impl FnMut(pid_t)) {
    #[cfg(target_os = "linux")]
    if linux::for_each_group(&mut visit).is_some() {
        return;
    }
    visit(shell);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::CStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;

    use libc::pid_t;
    use rustix::fs::{Mode, OFlags, RawDir, open, openat};

    /// Scans all processes, since not every kernel is built with `/proc/PID/task/TID/children`.
    pub(super) fn for_each_group(visit: &mut impl FnMut(pid_t)) -> Option<()> {
        let me = rustix::process::getpid().as_raw_nonzero().get();
        let processes = open(c"/proc", OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty()).ok()?;
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut entries = RawDir::new(&processes, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            if entry.file_name().to_bytes().iter().all(u8::is_ascii_digit)
                && let Some((parent, group)) = parent_and_group(&processes, entry.file_name())
                && parent == me
            {
                visit(group);
            }
        }
        Some(())
    }

    fn parent_and_group(processes: &OwnedFd, pid: &CStr) -> Option<(pid_t, pid_t)> {
        let folder = openat(processes, pid, OFlags::PATH, Mode::empty()).ok()?;
        let mut stat = [0_u8; 256];
        rustix::io::read(openat(folder, c"stat", OFlags::RDONLY, Mode::empty()).ok()?, &mut stat).ok()?;
        // "PID (NAME) STATE PARENT GROUP …", where the name may hold anything.
        let mut fields = stat.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ').skip(2);
        let mut number = || str::from_utf8(fields.next()?).ok()?.parse().ok();
        Some((number()?, number()?))
    }
}
