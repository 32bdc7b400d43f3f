//! The entry point of `bench/run`.

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    let outcome = skiff_bench::run();
    #[cfg(not(target_os = "linux"))]
    let outcome = Err("the benchmark needs Linux, for network namespaces and /proc");

    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error}");
        ExitCode::from(2)
    })
}
