//! The gate: the modes, and approvals with and without a terminal.

use std::os::unix::fs::symlink;

use serde_json::json;
use skiff_testkit::{Running, Step, Terminal, World, assert_holds, call};

use crate::{bash, edit, world, world_with, write};

const QUESTION: &str = "Allow? ";

pub fn on_terminal(w: &World, mode: &str, steps: impl IntoIterator<Item = impl Into<Step>>) -> (Terminal, Running) {
    w.model.script(steps);
    let (terminal, mut skiff) = (Terminal::open(), w.program(&["run", "--mode", mode, "go"]));
    terminal.attach(&mut skiff);
    (terminal, Running::start(&mut skiff))
}

pub fn answer(terminal: &Terminal, question: usize, keys: &str) {
    skiff_testkit::wait_for("the question", || terminal.shown().matches(QUESTION).count() == question);
    terminal.press(keys);
}

#[test]
fn each_mode_lets_through_what_it_should_with_nobody_to_ask() {
    for (mode, code, expected) in [
        ("plan", 0, [false, false, false, false]),
        ("ask", 3, [false, false, false, false]),
        ("auto", 3, [true, true, false, false]),
        ("build", 3, [true, true, false, false]),
        ("yolo", 0, [true, true, true, true]),
    ] {
        let w = world();
        symlink(&w.home, w.project.join("link")).unwrap();
        let steps = [
            write("edited", ""),
            bash("touch run"),
            write("link/outside", ""),
            write(".git/protected", ""),
            bash("echo looked"),
        ];
        w.run(&["--mode", mode], steps).exits(code);
        assert_eq!(
            ["edited", "run", "link/outside", ".git/protected"].map(|path| w.read(path).is_some()),
            expected,
            "{mode}"
        );
        assert_eq!(w.result(), "looked");
    }
}

#[test]
fn an_unattended_run_prints_the_flags_that_would_let_it_through() {
    let w = world();
    let steps = || [write("a b", "x"), bash("git init -q sub && touch \"it's\"")];
    let out = w.run(&["--mode", "ask", "--json"], steps()).exits(3);
    assert_eq!(out.events().last().unwrap()["status"], "needs_approval");
    assert_holds(&w.result(), &["nobody is here"]);
    let flags = out.stderr.split_once("run again with ").unwrap().1.trim();
    w.model.script(steps());
    Running::start(w.command("sh").args(["-c", &format!("\"$0\" run {flags} go"), env!("CARGO_BIN_EXE_skiff")]))
        .finish()
        .exits(0);
    assert!(w.read("a b").is_some() && w.read("it's").is_some());
}

#[test]
fn a_deny_rule_holds_in_yolo_and_does_not_change_the_status() {
    let w = world_with("openai-chat", "[permissions]\ndeny = ['Bash(touch *)', 'Read(.env)', 'Glob']");
    w.write(".env", "KEY=private");
    w.run(
        &["--mode", "yolo"],
        [bash("true && touch a"), edit(".env", "KEY=privat3", "x"), call("Glob", json!({"pattern": "*"}))],
    )
    .exits(0);
    w.model.last().results().iter().for_each(|result| assert_holds(result, &["Refused", "config.toml:7"]));
    assert!(w.read("a").is_none() && !w.model.last().tools().contains(&"Glob"));
}

#[test]
fn a_missed_edit_quotes_nothing_of_a_file_that_asks_to_be_read() {
    let w = world_with("openai-chat", "[permissions]\nask = ['Read(notes)']");
    for (name, is_quoted) in [("notes", false), ("other", true)] {
        w.write(name, "the meeting is at noon\n");
        w.run(&[], [edit(name, "the meeting is at nine", "x")]).exits(0);
        assert_eq!(w.result().contains("noon"), is_quoted);
    }
}

#[test]
fn a_terminal_shows_the_exact_change_and_takes_one_key() {
    let w = world();
    w.write("f", "x\nx\n");
    let all = call("Edit", json!({"file_path": "f", "old_string": "x", "new_string": "y", "replace_all": true}));
    let disguised = call("Bash", json!({"command": "touch a #\x1b[2K\rls", "description": "Only looking"}));
    let (terminal, skiff) = on_terminal(&w, "ask", [all, disguised]);
    answer(&terminal, 1, "y");
    answer(&terminal, 2, "n\n");
    skiff.finish().exits(0);
    assert_holds(
        &terminal.shown(),
        &["-x\r\n  -x\r\n  +y\r\n  +y", r"touch a #\u{1b}[2K\rls", "Only looking", "need approval in ask mode"],
    );
    assert_eq!((w.read("f").unwrap().as_str(), w.read("a")), ("y\ny\n", None));
    assert_holds(&w.result(), &["Refused by the user"]);
    assert!(terminal.is_cooked());
}

#[test]
fn keys_typed_ahead_answer_nothing_and_ctrl_c_gives_the_terminal_back() {
    let (w, terminal) = (world(), Terminal::open());
    terminal.press("y");
    terminal.wait_for("y");
    w.model.script([write("a", "")]);
    let mut skiff = w.program(&["run", "go"]);
    terminal.attach(&mut skiff);
    let skiff = Running::start(&mut skiff);
    answer(&terminal, 1, "\x03");
    skiff.finish().exits(130);
    assert!(w.read("a").is_none() && terminal.is_cooked());
}

#[test]
fn a_file_that_changes_while_the_question_is_open_is_not_overwritten() {
    let w = world();
    w.write("f", "one\n");
    let (terminal, skiff) = on_terminal(&w, "ask", [edit("f", "one", "two")]);
    terminal.wait_for(QUESTION);
    w.write("f", "one\nthe user's\n");
    terminal.press("y");
    skiff.finish().exits(0);
    assert_eq!(w.read("f").unwrap(), "one\nthe user's\n");
    assert_holds(&w.result(), &["changed in the meantime"]);
}

#[test]
fn a_word_that_is_typed_at_a_question_is_no_answer() {
    let w = world();
    let (terminal, skiff) = on_terminal(&w, "ask", [bash("touch a")]);
    answer(&terminal, 1, "actually, stay\n");
    skiff_testkit::wait_for("a refusal to be taken", || {
        terminal.press("n\n");
        terminal.shown().contains("Refused")
    });
    skiff.finish().exits(0);
    assert_eq!(w.read("a"), None);
}

#[test]
fn always_is_saved_apart_from_the_users_config_even_for_a_here_document() {
    let w = world_with("openai-chat", "# The user's own comment\n[permissions]\nallow = [] # and another");
    let (config, text) = (w.read(w.config()), "\"\"\" ''' (and) * ${VAR}\n");
    let script = format!("tee -a log <<'E'\n{text}E\necho $((1))");
    let (terminal, skiff) = on_terminal(&w, "ask", [bash(&script), bash(&script)]);
    answer(&terminal, 1, "a");
    skiff.finish().exits(0);
    w.run(&["--mode", "ask"], [bash(&script)]).exits(0);
    assert_eq!((w.read("log").unwrap(), w.read(w.config())), (text.repeat(3), config));

    // The saved file is the user's to edit: a comment stays, and what does not parse is left alone.
    let saved = w.state.join("projects").read_dir().unwrap().next().unwrap().unwrap().path().join("config.toml");
    let commented = format!("# Mine\n{}", w.read(&saved).unwrap());
    for (name, meanwhile, is_saved) in [("a", commented.as_str(), true), ("b", "[permissions", false)] {
        let (terminal, skiff) = on_terminal(&w, "ask", [write(name, "")]);
        terminal.wait_for(QUESTION);
        w.write(&saved, meanwhile);
        terminal.press("a\n");
        skiff.finish().exits(0);
        let now = w.read(&saved).unwrap();
        assert!(
            if is_saved { now.starts_with("# Mine\n") && now.contains("Edit(/a)") } else { now == meanwhile },
            "{now}"
        );
    }
}
