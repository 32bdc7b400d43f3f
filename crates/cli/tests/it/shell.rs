//! `Bash` and `Jobs`: commands return, their output is bounded, and nothing outlives Skiff.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};
use skiff_testkit::{API_KEY, Reply, Running, Terminal, assert_holds, call, calls, wait_for};

use crate::{bash, read, world, world_with};

/// Ways to start a process that writes its id to `pid` and then waits.
const SLEEPERS: &[&str] = &[
    "sh -c 'echo $$ > pid; exec sleep 300' | cat",
    "sh -c 'trap \"\" TERM; echo $$ > pid; while :; do sleep 1; done'",
    "set -m; sh -c 'echo $$ > pid; exec sleep 300' & wait",
    #[cfg(target_os = "linux")]
    "(env -i setsid sh -c 'echo $$ > pid; exec sleep 300' >/dev/null 2>&1 &); sleep 300",
];

fn jobs(input: Value) -> Reply {
    call("Use", json!({"tool": "Jobs", "input": input}))
}

#[test]
fn output_is_interleaved_and_a_failure_gives_its_status() {
    let w = world();
    w.run(&[], [bash("echo 1; echo 2 >&2; echo 3; exit 7"), bash("true"), bash("kill -9 $$")]).exits(0);
    assert_eq!(w.model.last().results(), ["1\n2\n3\n[Exit status 7.]", "(no output)", "[Killed by signal 9.]"]);
}

#[test]
fn the_folder_lasts_between_calls_and_other_tools_keep_theirs() {
    let w = world();
    w.write("a b/inner", "");
    w.write("outer", "top");
    w.run(
        &[],
        [
            bash("cd 'a b'; exit 1"),
            bash("ls"),
            read("outer"),
            bash("rm inner; rmdir \"$PWD\""),
            bash("touch x"),
            bash("ls"),
        ],
    )
    .exits(0);
    let results = w.model.last().results();
    assert_holds(&results[0], &["The shell is now in", "/a b."]);
    assert_eq!([&results[1], &results[2], &results[5]], ["inner", "1|top", "outer"]);
    assert_holds(&results[4], &["Not run", "is gone"]);
}

#[test]
fn the_folder_lasts_past_a_trap_and_tracing_shows_only_the_command() {
    let w = world();
    w.write("sub/inner", "");
    w.run(&[], [bash("trap 'echo bye' EXIT; cd sub"), bash("set -ex; ls")]).exits(0);
    assert_eq!(w.result(), "++ ls\ninner");
}

#[test]
fn commands_have_the_users_path_and_variables_but_not_the_providers_key() {
    let mut w = world();
    w.write("tools/mine", "#!/bin/sh\necho \"mine $FAVOURITE\"; env");
    std::fs::set_permissions(w.project.join("tools/mine"), std::fs::Permissions::from_mode(0o755)).unwrap();
    w.set("PATH", format!("{}/tools:{}", w.project.display(), w.env["PATH"]));
    w.set("FAVOURITE", "otter");
    w.run(&["--mode", "yolo"], [bash("mine")]).exits(0);
    assert!(w.result().starts_with("mine otter") && !w.result().contains(API_KEY), "{}", w.result());
}

#[test]
fn nothing_waits_for_a_person_even_on_a_terminal() {
    let mut w = world();
    for name in ["EDITOR", "VISUAL", "PAGER", "GIT_EDITOR"] {
        w.set(name, "sleep 300;");
    }
    let commands = [
        "git commit --allow-empty",
        "git commit -q --allow-empty -m first; git -p log --format=%s",
        "cat",
        "read x </dev/tty",
    ];
    w.model.script(commands.map(bash));
    let (terminal, mut skiff) = (Terminal::open(), w.program(&["run", "--mode", "yolo", "go"]));
    terminal.attach(&mut skiff);
    Running::start(&mut skiff).finish().exits(0);
    let expected = ["empty commit message", "first", "(no output)", "/dev/tty"];
    w.model.last().results().iter().zip(expected).for_each(|(result, part)| assert_holds(result, &[part]));
}

#[test]
fn what_a_command_leaves_running_becomes_a_job_and_ends_with_skiff() {
    let mut starts = vec!["sleep 300", "(while :; do echo more; done)"];
    starts.extend(cfg!(target_os = "linux").then_some("setsid sleep 300"));
    for start in starts {
        let w = world();
        w.run(
            &[],
            [
                bash(&format!("echo hi; {start} & echo $! > pid")),
                bash("kill -0 $(cat pid) && echo alive"),
                jobs(json!({})),
            ],
        )
        .exits(0);
        let results = w.model.last().results();
        assert_holds(&results[0], &["hi", "job 1"]);
        assert_eq!(results[1], "alive");
        assert_holds(&results[2], &["Job 1", "Running"]);
        assert!(!w.is_running("pid"));
    }
}

#[test]
fn a_timeout_that_the_call_set_ends_everything_that_it_started() {
    for sleeper in SLEEPERS {
        let w = world();
        let timed = call("Bash", json!({"command": format!("echo before; {sleeper}"), "timeout": 1000}));
        w.run(&[], [timed, bash("kill -0 $(cat pid)")]).exits(0);
        let results = w.model.last().results();
        assert_holds(&results[0], &["before", "timeout of 1s"]);
        assert_holds(&results[1], &["No such process"]);
    }
}

#[test]
fn no_child_is_left_however_skiff_is_stopped() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)] {
        for sleeper in SLEEPERS {
            let w = world();
            w.model
                .script([calls([("Bash", json!({"command": sleeper})), ("Bash", json!({"command": "touch later"}))])]);
            let skiff = Running::start(&mut w.program(&["run", "--mode", "auto", "go"]));
            wait_for("the command to start", || w.is_running("pid"));
            skiff.signal(signal);
            assert_eq!(skiff.finish().code, code);
            wait_for("the command to end", || !w.is_running("pid"));
            assert_eq!(w.read("later"), None);
        }
    }
}

#[test]
fn a_command_that_reaches_the_default_timeout_moves_to_the_background() {
    let w = world_with("openai-chat", "[tools]\nbash_timeout = 0.5");
    let slow = bash("until [ -e go ]; do sleep 0.01; done; echo late; exit 3");
    w.run(&[], [slow, crate::write("go", ""), jobs(json!({"id": 1, "wait_ms": 60_000}))]).exits(0);
    let results = w.model.last().results();
    assert_holds(&results[0], &["moved to the background", "job 1"]);
    assert_eq!(results[2], "late\n[Exit status 3.]");
}

#[test]
fn a_background_job_can_be_killed_and_its_own_end_is_announced() {
    let w = world();
    let start = |command: &str| call("Bash", json!({"command": command, "run_in_background": true}));
    let steps = [
        start("sleep 300"),
        start("echo $PPID > pid; until [ -e go ]; do sleep 0.01; done"),
        bash(
            "touch go; until [ -s pid ]; do sleep 0.01; done; while kill -0 $(cat pid); do sleep 0.01; done 2>/dev/null",
        ),
        call("Jobs", json!({"id": 1, "kill": true})),
        jobs(json!({"id": 9})),
    ];
    w.run(&[], steps).exits(0);
    assert_eq!(w.model.last().results()[3], "[Killed by signal 15.]");
    assert_holds(&w.result(), &["no job 9"]);
    assert_eq!(w.model.last().text().matches("Ended, with any output waiting in Jobs:\nJob 2").count(), 1);
}

#[test]
fn a_flood_is_cut_to_its_ends_with_the_rest_in_a_capped_file() {
    let w = world();
    w.run(&[], [bash("echo first; yes 語語 | head -c 100000000; echo last")]).exits(0);
    let result = w.result();
    assert!(result.len() < 41_000 && result.starts_with("first\n語語\n"));
    assert_holds(&result, &["bytes left out]\n語語\n", "last\n[The first 16777216 of 100000011 bytes are in "]);
    let file = result.rsplit_once(" are in ").unwrap().1.trim_end_matches(']');
    assert_eq!(std::fs::metadata(file).unwrap().len(), 16 << 20);
}

#[test]
fn output_is_decoded_across_pauses_and_cannot_drive_a_terminal() {
    let w = world();
    w.run(&[], [bash(r"printf '\344\270'; sleep 0.2; printf '\255\377\0\033[2Jend'")]).exits(0);
    assert_eq!(w.result(), "中\u{fffd}\u{fffd}end");
}

#[test]
fn a_command_that_cannot_be_passed_on_says_why() {
    let w = world();
    w.run(&[], [bash(&format!("echo {}", "x".repeat(200_000))), bash("echo \0"), bash(" ")]).exits(0);
    assert_holds(&w.model.last().results().join("\n"), &["put the long text in a file", "NUL"]);
}
