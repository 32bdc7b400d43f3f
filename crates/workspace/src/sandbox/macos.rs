//! The sandbox on macOS: `sandbox-exec` with a Seatbelt profile.

use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::path::Path;

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Level, Reach, seatbelt};

pub(super) const LEVELS: &[Level] = &[Level::Full];

pub(super) struct Sandbox;

pub(crate) struct Confinement {
    profile: String,
    most_processes: u64,
}

impl Sandbox {
    pub(super) fn new(_: Level) -> io::Result<Self> {
        Ok(Self)
    }

    /// The loopback is the machine's own, so its ports need no forwarding.
    pub(super) fn listen(&self, port: u16) -> io::Result<Option<TcpListener>> {
        (port == 0).then(|| TcpListener::bind("127.0.0.1:0")).transpose()
    }

    pub(super) fn confine(&self, reach: &Reach, _: &Path, proxy_port: Option<u16>) -> io::Result<Confinement> {
        Ok(Confinement { profile: seatbelt::profile(reach, proxy_port), most_processes: reach.most_processes })
    }
}

impl Confinement {
    /// What goes in front of the shell's command line.
    pub(crate) fn wrapper(&self) -> Vec<OsString> {
        vec!["/usr/bin/sandbox-exec".into(), "-p".into(), self.profile.clone().into()]
    }

    /// macOS counts all of the user's processes, and refuses a limit above its own.
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        let most = Some(self.most_processes.max(1024));
        let _ = setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most });
        Ok(())
    }
}
