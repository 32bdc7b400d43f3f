//! How fast masking and inspection are, and how much ordinary text they pick on. No agent runs.

mod corpus;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, iter};

use skiff_policy::Vault;
use skiff_policy::inspection::{Finding, inspect};

use self::corpus::{File, Package};
use crate::Result;
use crate::figure::Summary;
use crate::install::output_of;
use crate::options::Options;
use crate::report::{spread, table};

const LEAST_MEGABYTES_A_SECOND: f64 = 200.0;
const LEARNED_VALUES: u128 = 20;

pub fn run(options: &Options) -> Result<ExitCode> {
    let packages = corpus::read()?;
    let files = || packages.iter().flat_map(|package| &package.files);
    let megabytes = files().map(|file| file.text.len()).sum::<usize>() as f64 / 1e6;
    let lines = files().map(|file| file.text.lines().count()).sum::<usize>();

    let rounds = |take: &dyn Fn() -> Result<f64>| -> Result<Summary> {
        let readings = iter::repeat_with(take).take(options.rounds as usize).collect::<Result<Vec<_>>>()?;
        Ok(Summary::of(readings).ok_or("there was no round")?)
    };
    let masking = rounds(&|| {
        let mut vault = vault();
        Ok(megabytes / seconds(|| files().for_each(|file| drop(black_box(vault.mask(&file.text, Some(&file.path)))))))
    })?;
    let first_use =
        rounds(&|| Ok(output_of(Command::new(env::current_exe()?).arg("--first-mask"))?.trim().parse()?))?;
    let inspecting =
        rounds(&|| Ok(megabytes / seconds(|| files().for_each(|file| _ = black_box(inspect(&file.text))))))?;

    let is_met = masking.median >= LEAST_MEGABYTES_A_SECOND;
    let goal = format!("≥ {LEAST_MEGABYTES_A_SECOND}: {}", if is_met { "met" } else { "MISSED" });
    let speeds = [
        ["", "Median (least–most)", "Goal"].map(String::from),
        [format!("Masking with {LEARNED_VALUES} learned values, MB/s"), spread(masking, 0), goal],
        ["First mask of 1 kB in a new process, µs".into(), spread(first_use, 0), String::new()],
        ["Inspection, MB/s".into(), spread(inspecting, 0), String::new()],
    ];

    let masked: Vec<_> = packages.iter().flat_map(masked_lines).collect();
    let flagged: Vec<_> = files().filter_map(|file| Some((file, inspect(&file.text)?))).collect();

    let mut out = io::stdout().lock();
    let (packages, files, rounds) = (packages.len(), files().count(), options.rounds);
    writeln!(
        out,
        "{packages} dependencies: {files} text files, {lines} lines, {megabytes:.0} MB. Rounds: {rounds}.\n"
    )?;
    writeln!(out, "{}", table(&speeds.map(Vec::from)))?;
    writeln!(out, "{}", shares(&masked, lines))?;
    write!(out, "{}", alarms(&flagged))?;
    if options.list {
        writeln!(out)?;
        for MaskedLine { file, number, text, .. } in &masked {
            writeln!(out, "{}:{number}: {:.200}", file.path.display(), text.trim())?;
        }
        for (file, finding) in &flagged {
            writeln!(out, "{}: {finding}", file.path.display())?;
        }
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the microseconds that a session's start pays. Tables are set up once a process, so this needs its own.
pub fn first_use() -> Result<ExitCode> {
    let prompt = "Why does the test of https://example.org/a fail? See src/main.rs. ".repeat(16);
    let key = made_up(1);
    let time = seconds(|| {
        let mut vault = Vault::new([1; 32]);
        vault.learn("API_KEY", &key);
        black_box(vault.mask(&prompt, None));
    });
    writeln!(io::stdout(), "{}", time * 1e6)?;
    Ok(ExitCode::SUCCESS)
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn made_up(number: u128) -> String {
    format!("{:032x}", number.wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835))
}

fn vault() -> Vault {
    let mut vault = Vault::new([1; 32]);
    (1..=LEARNED_VALUES).for_each(|number| vault.learn("API_KEY", &made_up(number)));
    vault
}

struct MaskedLine<'c> {
    file: &'c File,
    number: usize,
    /// As masked.
    text: String,
    /// That of its first placeholder.
    label: String,
}

/// As if one session read the whole package, so that a value learned in error counts wherever it turns up later.
fn masked_lines(package: &Package) -> Vec<MaskedLine<'_>> {
    let (mut vault, mut lines) = (vault(), Vec::new());
    for file in &package.files {
        let masked = vault.mask(&file.text, Some(&file.path));
        for (number, (before, after)) in (1..).zip(file.text.lines().zip(masked.lines())) {
            if before != after {
                let label = Vault::placeholders(after).find_map(|placeholder| placeholder.split(':').nth(1));
                lines.push(MaskedLine { file, number, text: after.into(), label: label.unwrap_or_default().into() });
            }
        }
    }
    lines
}

/// Whether a line was masked wrongly takes judgement, so this only counts, and `--list` shows them.
fn shares(masked: &[MaskedLine], lines: usize) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    masked.iter().for_each(|line| *counts.entry(&line.label).or_default() += 1);
    let rows = counts.into_iter().chain([("all, rightly or not", masked.len())]).map(|(label, count)| {
        vec![label.into(), count.to_string(), format!("{:.2}", count as f64 * 1e5 / lines as f64)]
    });
    let heading = ["Masked as", "Lines", "In 100,000 (aim: under 1 wrongly)"].map(String::from).into();
    table(&iter::once(heading).chain(rows).collect::<Vec<_>>())
}

fn alarms(flagged: &[(&File, Finding)]) -> String {
    let rows = [Finding::Instructions, Finding::HiddenCharacters].map(|finding| {
        vec![finding.to_string(), flagged.iter().filter(|(_, found)| *found == finding).count().to_string()]
    });
    table(&iter::once(vec!["Flagged for".into(), "Files".into()]).chain(rows).collect::<Vec<_>>())
}
