//! Cuts the benchmark off from everything but its own loopback, since the peers call their makers when they can.

use std::error::Error;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use crate::Result;

/// Replaces this process with itself in a new network namespace, with `more` arguments. Returns only on failure.
pub fn restart_without(more: &[&str]) -> Box<dyn Error> {
    // `ip` is often in a folder that only root has in PATH.
    const BRING_UP: &str = "PATH=$PATH:/usr/sbin:/sbin ip link set lo up";
    let trial = unshare().args(["sh", "-c", BRING_UP]).status();
    if !trial.is_ok_and(|status| status.success()) {
        let hint = "install util-linux and iproute2, and allow unprivileged user namespaces or run as root";
        return format!("cannot make a network namespace\nhint: {hint}").into();
    }
    let this = match env::current_exe() {
        Ok(path) => path,
        Err(error) => return error.into(),
    };
    let script = format!(r#"{BRING_UP} && exec "$@""#);
    unshare().args(["sh", "-c", &script, "sh"]).arg(this).args(env::args_os().skip(1)).args(more).exec().into()
}

pub fn require_loopback_only() -> Result<()> {
    // The first line is a heading, and loopback's routes are not in this table.
    if fs::read_to_string("/proc/net/route")?.lines().count() > 1 {
        return Err("the network is still within reach\nhint: start the benchmark with `bench/run`".into());
    }
    Ok(())
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.arg("--net");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    command
}
