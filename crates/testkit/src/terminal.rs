//! A pseudo-terminal to run a program on, type into and read from.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes};

use crate::wait_for;

pub struct Terminal {
    keyboard: File,
    device: File,
    shown: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn open() -> Self {
        let keyboard = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        rustix::io::fcntl_setfd(&keyboard, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&keyboard).unwrap();
        pty::unlockpt(&keyboard).unwrap();
        let name = pty::ptsname(&keyboard, Vec::new()).unwrap();
        let device = rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let shown: Arc<Mutex<Vec<u8>>> = Arc::default();
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), shown.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { keyboard, device: device.into(), shown }
    }

    /// Makes this the command's standard streams and its controlling terminal.
    #[expect(unsafe_code, reason = "a controlling terminal can only be taken between fork and exec")]
    pub fn attach(&self, command: &mut Command) {
        let device = || self.device.try_clone().unwrap();
        command.stdin(device()).stdout(device()).stderr(device());
        let controlling = device();
        let take_control = move || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(&controlling)?)
        };
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe { command.pre_exec(take_control) };
    }

    pub fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    /// Every byte written so far, escape sequences included.
    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_for(&format!("{text:?} on the terminal"), || self.shown().contains(text));
    }

    /// Whether it echoes and edits lines, as a shell expects to find it.
    pub fn is_cooked(&self) -> bool {
        termios::tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }
}
