//! `Grep` and `Glob`.

use serde_json::{Value, json};
use skiff_testkit::{World, assert_holds, call};

use crate::world;

fn project() -> World {
    let w = world();
    w.write(".gitignore", "build/\n*.log\n");
    w.write("src/a.rs", "one\r\nNeedle\r\nthree\r\n");
    w.write("src/deep/b.rs", "needle\nneedle again\n");
    w.write(".github/c.yml", "needle\n");
    for skipped in ["build/d.rs", "e.log", ".git/f.rs"] {
        w.write(skipped, "needle\n");
    }
    w
}

#[track_caller]
fn check(w: &World, tool: &str, input: Value, expected: &str) {
    w.run(&[], [call(tool, input)]).exits(0);
    assert_eq!(w.result(), expected);
}

#[test]
fn grep_honours_ignore_files_and_its_options() {
    let w = project();
    let grep = |input, expected| check(&w, "Grep", input, expected);
    grep(json!({"pattern": "needle$"}), ".github/c.yml:1:needle\nsrc/deep/b.rs:1:needle");
    grep(
        json!({"pattern": "needle", "-i": true, "glob": "*.{rs,log}", "output_mode": "count"}),
        "src/a.rs:1\nsrc/deep/b.rs:2",
    );
    grep(json!({"pattern": "needle", "glob": "!*.rs", "output_mode": "files_with_matches"}), ".github/c.yml");
    grep(
        json!({"pattern": "Needle$", "-C": 1, "path": "src/a.rs"}),
        "src/a.rs-1-one\nsrc/a.rs:2:Needle\nsrc/a.rs-3-three",
    );
    grep(
        json!({"pattern": r"needle\nneedle", "multiline": true}),
        "src/deep/b.rs:1:needle\nsrc/deep/b.rs:2:needle again",
    );
    grep(json!({"pattern": "needle", "path": "build"}), "build/d.rs:1:needle");
    grep(json!({"pattern": "absent", "path": null}), "No matches.");
}

#[test]
fn glob_honours_ignore_files_with_or_without_a_repository() {
    let w = project();
    let glob = |input, expected| check(&w, "Glob", input, expected);
    glob(json!({"pattern": "*.rs"}), "src/a.rs\nsrc/deep/b.rs");
    glob(json!({"pattern": "src/*.rs"}), "src/a.rs");
    glob(json!({"pattern": "deep/*", "path": "src"}), "src/deep/b.rs");
    glob(json!({"pattern": format!("{}/src/*.rs", w.project.display())}), "src/a.rs");
    std::fs::remove_dir_all(w.project.join(".git")).unwrap();
    glob(json!({"pattern": "**/*.rs"}), "src/a.rs\nsrc/deep/b.rs");
}

#[test]
fn long_results_are_the_first_in_order_and_give_the_total() {
    let w = world();
    (0..600).for_each(|n| w.write(format!("{n:03}"), "x\nx\n"));
    w.run(&[], [call("Grep", json!({"pattern": "x"})), call("Glob", json!({"pattern": "*"}))]).exits(0);
    let results = w.model.last().results();
    assert_holds(&results[0], &["000:1:x\n000:2:x\n001:1:x", "149:2:x\n[There are more: 1200 lines in 600 files"]);
    assert_holds(&results[1], &["000\n001", "499\n[The first 500 of 600 files"]);
}

#[test]
fn a_bad_pattern_or_path_is_explained() {
    let w = project();
    let steps = [
        call("Grep", json!({"pattern": "f("})),
        call("Glob", json!({"pattern": "[a"})),
        call("Grep", json!({"pattern": "a", "path": "srcs"})),
    ];
    w.run(&[], steps).exits(0);
    assert_holds(
        &w.model.last().results().join("\n"),
        &["unclosed group", "unclosed character class", "srcs does not exist"],
    );
}

#[test]
fn a_search_passes_over_what_may_not_be_read() {
    let w = project();
    w.configure("openai-chat", "[permissions]\ndeny = ['Read(deep/**)']");
    check(&w, "Grep", json!({"pattern": "needle"}), ".github/c.yml:1:needle");
    check(&w, "Glob", json!({"pattern": "*.rs"}), "src/a.rs");
}
