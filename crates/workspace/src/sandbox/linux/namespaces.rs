//! The user and network namespaces that a session's commands share. Descriptors keep them alive, so no process has to.

use std::ffi::CStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{Mode, OFlags, open};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType,
};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::checked;

pub(super) struct Namespaces {
    user: OwnedFd,
    network: OwnedFd,
}

impl Namespaces {
    /// The user keeps their own ids in them.
    pub(super) fn create() -> io::Result<Self> {
        let [users, groups] = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        let made = in_a_child(|| {
            // SAFETY: the child has one thread, and its descriptor table is not among what is unshared.
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNET) }?;
            for (file, text) in
                [(c"/proc/self/setgroups", "deny"), (c"/proc/self/uid_map", &users), (c"/proc/self/gid_map", &groups)]
            {
                rustix::io::write(open(file, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
            }
            bring_loopback_up()?;
            let namespace = |path: &CStr| open(path, OFlags::RDONLY, Mode::empty());
            Ok([namespace(c"/proc/self/ns/user")?, namespace(c"/proc/self/ns/net")?])
        });
        let [user, network] =
            made.map_err(|error| io::Error::other(format!("user namespaces are not available ({error})")))?;
        Ok(Self { user, network })
    }

    /// Moves the calling process in, with a copy of the mounts for itself. It must have one thread.
    pub(super) fn join(&self, with_network: bool) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), Some(LinkNameSpaceType::User))?;
        if with_network {
            move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network))?;
        }
        // SAFETY: as in `create`.
        Ok(unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?)
    }

    /// A listener on the private loopback that this process can accept from.
    pub(super) fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let [socket] = in_a_child(|| {
            self.join(true)?;
            let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
            net::sockopt::set_socket_reuseaddr(&socket, true)?;
            net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))?;
            net::listen(&socket, 128)?;
            Ok([socket])
        })?;
        Ok(socket.into())
    }
}

fn bring_loopback_up() -> io::Result<()> {
    let socket = net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes are a valid request, and it outlives the call.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request).into())
    }
}

/// Runs `work` in a fork, since a threaded process cannot change its user namespace, and brings its descriptors back.
/// `work` must not allocate.
fn in_a_child<const N: usize>(work: impl FnOnce() -> io::Result<[OwnedFd; N]>) -> io::Result<[OwnedFd; N]> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    // SAFETY: the child makes only system calls, and leaves without unwinding.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let sent = work().and_then(|descriptors| {
            let borrowed = descriptors.each_ref().map(AsFd::as_fd);
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(&borrowed));
            Ok(net::sendmsg(&theirs, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?)
        });
        if let Err(error) = sent {
            let _ = rustix::io::write(&theirs, &[error.raw_os_error().unwrap_or(libc::EINVAL) as u8]);
        }
        // SAFETY: as above.
        unsafe { libc::_exit(0) }
    }
    checked(child.into())?;
    drop(theirs);
    let (mut error, mut control) = ([libc::ECHILD as u8], RecvAncillaryBuffer::new(&mut space));
    let received = rustix::io::retry_on_intr(|| {
        net::recvmsg(&ours, &mut [IoSliceMut::new(&mut error)], &mut control, RecvFlags::CMSG_CLOEXEC)
    });
    let _ = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(child), WaitOptions::empty()));
    received?;
    let descriptors = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(descriptors) => descriptors.collect::<Vec<_>>().try_into().ok(),
        _ => None,
    });
    descriptors.ok_or_else(|| io::Error::from_raw_os_error(error[0].into()))
}
