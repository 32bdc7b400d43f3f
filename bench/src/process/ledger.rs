//! Turns readings of single processes into the peak of their sum.

use std::collections::{HashMap, HashSet};

use rustix::process::Pid;

/// A child that is on its way from `fork` to `exec` shows its parent's memory as its own. Counting that would double
/// a large agent at every command, so its readings are dropped. A child that never calls `exec` counts in full. Which
/// of the two it is shows only later, so the sums wait until the end.
#[derive(Default)]
pub struct Ledger {
    /// With whether it has called `exec`.
    running: HashMap<Pid, bool>,
    /// Those whose memory before `exec` was their parent's.
    borrowers: HashSet<Pid>,
    samples: Vec<Vec<Reading>>,
}

pub struct Size {
    pub resident_kib: u64,
    pub high_water_kib: u64,
}

struct Reading {
    pid: Pid,
    after_exec: bool,
    size: Size,
}

impl Ledger {
    pub fn forked(&mut self, pid: Pid) {
        self.running.insert(pid, false);
    }

    /// A child of `vfork` has no memory of its own before `exec`, even if it never gets there.
    pub fn vforked(&mut self, pid: Pid) {
        self.borrowers.insert(pid);
    }

    pub fn called_exec(&mut self, pid: Pid) {
        self.running.insert(pid, true);
        self.borrowers.insert(pid);
    }

    pub fn ended(&mut self, pid: Pid) {
        self.running.remove(&pid);
    }

    pub fn running(&self) -> impl Iterator<Item = Pid> {
        self.running.keys().copied()
    }

    pub fn sample(&mut self, read_size: impl Fn(Pid) -> Size) {
        let readings = self.running.iter().map(|(&pid, &after_exec)| Reading { pid, after_exec, size: read_size(pid) });
        self.samples.push(readings.collect());
    }

    /// The largest sum, or one process's high-water mark if a spike between two samples took that higher.
    pub fn peak_kib(&self) -> u64 {
        let peaks = self.samples.iter().map(|sample| {
            let own = sample.iter().filter(|reading| reading.after_exec || !self.borrowers.contains(&reading.pid));
            let sum = own.clone().map(|reading| reading.size.resident_kib).sum();
            own.map(|reading| reading.size.high_water_kib).fold(sum, u64::max)
        });
        peaks.max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGENT: Pid = Pid::from_raw(10).unwrap();
    const CHILD: Pid = Pid::from_raw(11).unwrap();

    fn sizes(agent: u64, child: u64) -> impl Fn(Pid) -> Size {
        move |pid| {
            let kib = if pid == AGENT { agent } else { child };
            Size { resident_kib: kib, high_water_kib: kib }
        }
    }

    fn just_after_a_fork() -> Ledger {
        let mut ledger = Ledger::default();
        ledger.called_exec(AGENT);
        ledger.forked(CHILD);
        ledger.sample(sizes(100, 90));
        ledger
    }

    #[test]
    fn a_child_counts_from_its_exec() {
        let mut ledger = just_after_a_fork();
        ledger.called_exec(CHILD);
        ledger.sample(sizes(100, 3));
        assert_eq!(ledger.peak_kib(), 103);
    }

    #[test]
    fn a_child_that_never_calls_exec_counts_in_full_unless_it_came_from_vfork() {
        let mut ledger = just_after_a_fork();
        ledger.ended(CHILD);
        assert_eq!(ledger.peak_kib(), 190);
        ledger.vforked(CHILD);
        assert_eq!(ledger.peak_kib(), 100);
    }

    #[test]
    fn a_spike_between_samples_counts() {
        let mut ledger = just_after_a_fork();
        ledger.ended(CHILD);
        ledger.sample(|_| Size { resident_kib: 100, high_water_kib: 500 });
        assert_eq!(ledger.peak_kib(), 500);
    }
}
