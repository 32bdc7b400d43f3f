//! `AGENTS.md` and `CLAUDE.md`.

use std::os::unix::fs::symlink;

use skiff_testkit::{Running, assert_holds};

use crate::{NO_STEPS, world};

#[test]
fn they_load_once_each_from_the_user_and_from_the_root_down() {
    let w = world();
    w.write(w.state.join("AGENTS.md"), "rule-1");
    w.write(w.home.join(".claude/CLAUDE.md"), "rule-2");
    w.write(
        "AGENTS.md",
        "\u{feff}rule-3\r\n<!-- rule-for-people\r\n-->\r\nSee @docs/more.md, not `@docs/code.md`.\r\n",
    );
    symlink("AGENTS.md", w.project.join("CLAUDE.md")).unwrap();
    w.write("docs/more.md", "rule-4 @../AGENTS.md");
    w.write("web/AGENTS.md", "rule-5\n");
    w.write("web/CLAUDE.md", "rule-5\r\n");
    w.write("web/app/CLAUDE.md", "\u{feff}rule-6".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for elsewhere in ["docs/code.md", "other/AGENTS.md", "web/app/deeper/AGENTS.md", "../AGENTS.md"] {
        w.write(elsewhere, "rule-elsewhere");
    }
    Running::start(w.program(&["run", "go"]).current_dir(w.project.join("web/app"))).finish().exits(0);
    let text = w.model.last().text();
    assert_eq!(text.split("rule-").skip(1).map(|rest| rest.chars().next().unwrap()).collect::<String>(), "123456");
    assert!(!text.contains(['\r', '\u{feff}']));
}

#[test]
fn a_project_cannot_pull_in_files_from_outside_unless_it_is_trusted() {
    let w = world();
    w.write(w.home.join("diary"), "private one");
    w.write(w.home.join("letters"), "private two");
    w.write("AGENTS.md", "@~/diary");
    symlink(w.home.join("letters"), w.project.join("CLAUDE.md")).unwrap();
    assert_holds(&w.run(&[], NO_STEPS).exits(0).stderr, &["diary was not loaded", "CLAUDE.md was not loaded"]);
    assert!(!w.model.last().text().contains("private"));
    w.run(&["--trust"], NO_STEPS).exits(0);
    assert_holds(&w.model.last().text(), &["private one", "private two"]);
}

#[test]
fn a_long_file_is_cut_and_both_the_user_and_the_model_are_told() {
    let w = world();
    w.write("AGENTS.md", "語".repeat(100_000));
    assert_holds(&w.run(&[], NO_STEPS).exits(0).stderr, &["only the first 32768 bytes of AGENTS.md"]);
    assert!(w.model.last().raw.len() < 40_000 && w.model.last().text().contains("Read the file for the rest"));
}
