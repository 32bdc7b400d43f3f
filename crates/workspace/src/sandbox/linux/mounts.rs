//! One command's view of the disk. Landlock's grants only add up along a path, so it takes a mount to protect or hide
//! something inside a writable folder, and to stop `chmod` outside one.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::checked;
use crate::sandbox::Reach;

pub(super) struct Mounts {
    /// Outer paths first.
    steps: Vec<Step>,
    folder: CString,
}

struct Step {
    path: CString,
    access: Access,
    is_folder: bool,
    /// Inside a hidden folder: the folders to make, in order, so that there is a place to mount on.
    scaffold: Option<Vec<CString>>,
    /// A copy of the mounts there, taken before anything is changed.
    copy: Option<OwnedFd>,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Access {
    Write,
    Read,
    Hidden,
}

impl Mounts {
    pub(super) fn plan(reach: &Reach, folder: &Path, covers_sockets: bool) -> io::Result<Self> {
        let sockets = if covers_sockets {
            listening_sockets().filter(|socket| !reach.sockets.contains(socket)).collect()
        } else {
            Vec::new()
        };
        // Where one path is listed twice, the later list wins.
        let lists = [
            (&reach.writable, Access::Write),
            (&reach.read_only, Access::Read),
            (&reach.hidden, Access::Hidden),
            (&sockets, Access::Hidden),
        ];
        let mut wanted: BTreeMap<&Path, Access> = lists
            .into_iter()
            .flat_map(|(paths, access)| paths.iter().map(move |path| (path.as_path(), access)))
            .collect();
        let is_hidden = |path: &Path| reach.hidden.iter().any(|hidden| path.starts_with(hidden));
        for path in reach.readable.iter().filter(|path| is_hidden(path)) {
            let is_writable = reach.writable.contains(path) && !reach.read_only.contains(path);
            wanted.insert(path, if is_writable { Access::Write } else { Access::Read });
        }
        wanted.retain(|path, _| path.exists());

        let mut chosen: BTreeMap<&Path, Access> = BTreeMap::new();
        let mut steps = Vec::new();
        for (path, access) in wanted {
            let outer = path.ancestors().find_map(|outer| Some((outer, *chosen.get(outer)?)));
            let (outer, outer_access) = outer.unwrap_or((Path::new("/"), Access::Read));
            let is_exception = reach.readable.iter().any(|readable| readable == path);
            if access == outer_access || outer_access == Access::Hidden && !is_exception {
                continue;
            }
            let mut between: Vec<_> =
                path.ancestors().skip(1).take_while(|parent| *parent != outer && parent.starts_with(outer)).collect();
            between.reverse();
            // A mount cannot be renamed, so this keeps a protected path from being carried off with its parent.
            for parent in between.iter().filter(|_| outer_access == Access::Write) {
                chosen.insert(parent, Access::Write);
                steps.push(Step::new(parent, Access::Write, None)?);
            }
            let scaffold =
                (outer_access == Access::Hidden).then(|| between.into_iter().map(c_path).collect()).transpose()?;
            chosen.insert(path, access);
            steps.push(Step::new(path, access, scaffold)?);
        }
        Ok(Self { steps, folder: c_path(folder)? })
    }

    /// Returns whether the command got pseudo-terminals of its own.
    pub(super) fn apply(&mut self) -> io::Result<bool> {
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        for step in self.steps.iter_mut().filter(|step| step.access != Access::Hidden) {
            // What has gone since the plan was made needs no mount.
            step.copy = mount::open_tree(CWD, &step.path, flags)
                .map(Some)
                .or_else(|error| gone(error.into()).map(|()| None))?;
        }
        let is_all_writable =
            self.steps.first().is_some_and(|step| step.path.as_bytes() == b"/" && step.access == Access::Write);
        if !is_all_writable {
            set_attributes(c"/", libc::MOUNT_ATTR_RDONLY, true)?;
        }
        for step in &mut self.steps[usize::from(is_all_writable)..] {
            step.apply().or_else(gone)?;
        }
        // Only now, since the exceptions inside them needed a place made.
        for step in self.steps.iter().filter(|step| step.access == Access::Hidden && step.is_folder) {
            set_attributes(&step.path, libc::MOUNT_ATTR_RDONLY, false).or_else(gone)?;
        }
        // The user's own terminals are in the machine's instance, where a command could read keys or forge a question.
        let has_terminals =
            mount::mount(c"devpts", c"/dev/pts", c"devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666").is_ok()
                && mount::mount_bind(c"/dev/pts/ptmx", c"/dev/ptmx").is_ok();
        rustix::process::chdir(&self.folder)?;
        Ok(has_terminals)
    }
}

impl Step {
    fn new(path: &Path, access: Access, scaffold: Option<Vec<CString>>) -> io::Result<Self> {
        Ok(Self { path: c_path(path)?, access, is_folder: path.is_dir(), scaffold, copy: None })
    }

    fn apply(&mut self) -> io::Result<()> {
        let path = self.path.as_c_str();
        if let Some(scaffold) = &self.scaffold {
            for folder in scaffold.iter().map(CString::as_c_str).chain(self.is_folder.then_some(path)) {
                let _ = rustix::fs::mkdir(folder, Mode::from_raw_mode(0o111));
            }
            if !self.is_folder {
                rustix::fs::open(path, OFlags::CREATE | OFlags::RDONLY, Mode::empty())?;
            }
        }
        match (self.access, self.copy.take()) {
            // It can be passed through and not listed.
            (Access::Hidden, _) if self.is_folder => {
                Ok(mount::mount(c"hidden", path, c"tmpfs", MountFlags::NOSUID, c"mode=111,size=64k")?)
            }
            // A device on a mount that forbids devices cannot be opened at all, where an empty file would pass for the real one.
            (Access::Hidden, _) => {
                mount::mount_bind(c"/dev/null", path)?;
                set_attributes(path, libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_RDONLY, false)
            }
            (access, Some(copy)) => {
                mount::move_mount(copy, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
                if access == Access::Read { set_attributes(path, libc::MOUNT_ATTR_RDONLY, true) } else { Ok(()) }
            }
            (_, None) => Ok(()),
        }
    }
}

fn gone(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

fn set_attributes(path: &CStr, attributes: u64, is_recursive: bool) -> io::Result<()> {
    let flags = if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers outlive the call, and the size is the structure's.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &change, size_of_val(&change))
    })
}

/// The sockets that are bound on this machine, and those that containers are usually handed.
fn listening_sockets() -> impl Iterator<Item = PathBuf> {
    let table = std::fs::read_to_string("/proc/net/unix").unwrap_or_default();
    let bound: Vec<_> =
        table.lines().filter_map(|line| Some(PathBuf::from(format!("/{}", line.split_once(" /")?.1)))).collect();
    let in_run = Path::new("/run").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let real = bound.into_iter().chain(in_run).filter_map(|path| path.canonicalize().ok());
    real.filter(|path| path.metadata().is_ok_and(|file| file.file_type().is_socket()))
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
