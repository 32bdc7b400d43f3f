//! What the kernel enforces, at each level. Every target is a scratch file or a listener that the test has made.
#![cfg(target_os = "linux")]

mod network;

use std::os::unix::process::CommandExt;

use serde_json::json;
use skiff_testkit::{Reply, Running, World, assert_holds, call};

use crate::approvals::{answer, on_terminal};
use crate::{NO_STEPS, bash, read, world, world_with, write};

const LEVELS: [&str; 2] = ["full", "landlock"];

/// Hides the command from the policy, as any program's insides are, so that only the sandbox can stop it.
fn program(w: &World, script: &str) -> Reply {
    let name = format!("program-{}.sh", w.project.read_dir().unwrap().count());
    w.write(&name, script);
    bash(&format!("bash {name}"))
}

fn at_level(level: &str, rest: &str) -> World {
    world_with("openai-chat", &format!("[sandbox]\nlevel = '{level}'\n{rest}"))
}

/// Runs each script, and returns those that succeeded.
fn succeeding<'a>(w: &World, flags: &[&str], scripts: &[&'a str]) -> Vec<&'a str> {
    w.run(
        flags,
        scripts.iter().map(|script| program(w, &format!("set -e; {script}; echo it-worked"))).collect::<Vec<_>>(),
    )
    .exits(0);
    scripts
        .iter()
        .zip(w.model.last().results())
        .filter(|(_, result)| result.contains("it-worked\n") || result.ends_with("it-worked"))
        .map(|(script, _)| *script)
        .collect()
}

#[test]
fn commands_write_to_the_project_the_temporary_folder_and_caches_and_nowhere_else() {
    for level in LEVELS {
        let w = at_level(level, "");
        for file in ["outside", "home/.bashrc", "home/.cargo/bin/cargo", "home/.cargo/config.toml"] {
            w.write(w.root.join(file), "mine");
        }
        let allowed = [
            "mkdir a; touch a/b; ln a/b c",
            "mktemp",
            "touch ~/.cargo/registry/a",
            "echo > /dev/null; echo > /dev/stderr",
        ];
        let refused = [
            "echo x > ../outside",
            "rm ../outside",
            "ln -s ../outside link; echo x > link",
            "ln ../outside hard; echo x > hard",
            "truncate -s 0 ~/.bashrc",
            "echo x > ~/.cargo/bin/cargo",
            "echo x > ~/.cargo/config.toml",
            "touch ~/new",
        ];
        assert_eq!(succeeding(&w, &[], &[&allowed[..], &refused].concat()), allowed, "{level}");
        assert_eq!(w.read(w.root.join("outside")).unwrap(), "mine");
    }
}

#[test]
fn credentials_and_skiffs_own_files_are_unreadable_for_commands_and_tools_alike() {
    for level in LEVELS {
        let w = at_level(level, "readable = ['~/.npmrc']");
        for file in [".ssh/id", ".netrc", ".npmrc", "notes", "skiff/skills/a/SKILL.md"] {
            w.write(w.home.join(file), format!("text of {file}"));
        }
        let allowed = ["cat ~/.npmrc", "cat ~/notes", "cat ~/skiff/skills/a/SKILL.md"];
        let refused = [
            "cat ~/.ssh/id",
            "cat ~/.netrc",
            "cat ~/skiff/skiff.db",
            "cat ~/skiff/config.toml",
            "cat /proc/$(ps -o ppid= $PPID | tr -d ' ')/environ",
        ];
        assert_eq!(succeeding(&w, &[], &[&allowed[..], &refused].concat()), allowed, "{level}");

        let grep = call("Grep", json!({"pattern": "text of", "path": "~", "output_mode": "files_with_matches"}));
        w.run(&[], [read("~/.ssh/id"), read("/proc/self/environ"), grep]).exits(0);
        let results = w.model.last().results();
        assert!(
            results[..2].iter().all(|result| result.contains("Refused") && result.contains("`readable`")),
            "{results:?}"
        );
        assert_eq!(results[2].replace(w.home.to_str().unwrap(), ""), "/.npmrc\n/notes\n/skiff/skills/a/SKILL.md");
    }
}

#[test]
fn git_and_protected_paths_stay_as_they_are_and_denied_ones_stay_unread() {
    let w = at_level("full", "[permissions]\nprotected = ['infra/prod/**']\ndeny = ['Read(*.pem)', 'Edit(LICENSE)']");
    w.write(".gitignore", "certs\n.claude");
    for file in [".github/workflows/ci.yml", "web/.claude/notes", "infra/prod/a", "certs/deep/a.pem", "LICENSE"] {
        w.write(file, "mine");
    }
    let allowed = ["git status", "touch .github/CODEOWNERS infra/dev"];
    let refused = [
        "touch .git/hooks/pre-commit",
        "mv .git old",
        "echo x > .github/workflows/ci.yml",
        "mv .github old",
        "echo x > web/.claude/notes",
        "rm infra/prod/a",
        "echo x > LICENSE",
        "cat certs/deep/a.pem",
        "ln certs/deep/a.pem copy",
        "umount .git",
        "chmod 777 ../home",
    ];
    assert_eq!(succeeding(&w, &[], &[&allowed[..], &refused].concat()), allowed);
}

#[test]
fn a_protected_path_that_a_command_makes_is_moved_aside_and_reported() {
    for level in LEVELS {
        let w = at_level(level, "");
        w.write(w.root.join("outside/workflows/mine"), "");
        let steps = [
            program(&w, "mkdir -p .skiff web/.claude; touch .skiff/config.toml .mcp.json; ln -s ../outside .github"),
            bash("ls -a"),
        ];
        let stderr = w.run(&[], steps).exits(0).stderr;
        assert_holds(
            &stderr,
            &[
                ".skiff, which was moved to moved-aside-.skiff-1",
                ".mcp.json, which",
                ".github, which",
                "web/.claude, which",
            ],
        );
        assert_holds(&w.model.last().results()[0], &["was moved"]);
        assert!([".skiff", ".mcp.json", ".github", "web/.claude"].iter().all(|path| !w.project.join(path).exists()));
        assert!(w.read("moved-aside-.skiff-1/config.toml").is_some() && w.root.join("outside/workflows/mine").exists());
    }
}

#[test]
fn a_protected_path_that_the_user_makes_during_a_turn_stays() {
    for (command, made) in [("touch a", ".github/workflows/ci.yml"), ("ls", "web/.claude/notes")] {
        let w = world();
        let path = w.project.join(made);
        let after_the_user_saves = skiff_testkit::Step::new(move |_| {
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(&path, "mine")).unwrap();
            bash(command)
        });
        w.run(&[], [bash(command).into(), after_the_user_saves]).exits(0);
        assert_eq!(w.read(made).as_deref(), Some("mine"));
    }
}

#[test]
fn a_protected_file_that_the_user_approved_stays() {
    let w = world();
    let (terminal, skiff) =
        on_terminal(&w, "auto", [bash("touch a"), write("web/.mcp.json", "{}"), program(&w, "echo x > web/.mcp.json")]);
    answer(&terminal, 1, "y\n");
    answer(&terminal, 2, "n\n");
    skiff.finish().exits(0);
    assert_eq!(w.read("web/.mcp.json").unwrap(), "{}");
}

#[test]
fn a_home_that_is_the_project_keeps_its_settings_and_its_secrets() {
    let w = world();
    for name in [".bashrc", ".ssh/id"] {
        w.write(w.home.join(name), "mine");
    }
    w.model.script([bash("touch notes; tee .bashrc .zshrc skiff/config.toml < /dev/null; cp .ssh/id copy")]);
    Running::start(w.program(&["run", "--mode", "auto", "go"]).current_dir(&w.home)).finish().exits(0);
    let found = ["notes", ".bashrc", ".zshrc", "copy"].map(|name| w.read(w.home.join(name)));
    assert_eq!(found, [Some(String::new()), Some("mine".into()), None, None]);
    assert!(!w.read(w.config()).unwrap().is_empty());
}

#[test]
fn plan_mode_runs_commands_where_they_can_change_nothing() {
    for level in LEVELS {
        let w = at_level(level, "");
        w.write("f", "a");
        assert_eq!(
            succeeding(&w, &["--mode", "plan"], &["cat f; mktemp", "sed -i s/a/b/ f", "touch new"]),
            ["cat f; mktemp"]
        );
        assert_holds(&w.result(), &["plan mode"]);
    }
}

#[test]
fn only_listed_variables_reach_a_command_and_the_providers_key_never_does() {
    let mut w = at_level("full", "env = ['APP_*', 'TEST_MODEL_KEY']");
    for (name, value) in [("APP_NAME", "otter"), ("DATABASE_URL", "db"), ("APP_COPY", skiff_testkit::API_KEY)] {
        w.set(name, value);
    }
    w.run(&[], [bash("echo \"$APP_NAME|$DATABASE_URL|$APP_COPY|$TEST_MODEL_KEY\" > seen")]).exits(0);
    assert_eq!(w.read("seen").unwrap(), "otter|||\n");
    assert_holds(&w.result(), &["`env = [\"DATABASE_URL\"]`"]);
}

#[test]
fn a_block_names_its_key_and_the_user_can_save_that_or_rerun_once_outside() {
    let w = world();
    std::fs::create_dir(w.root.join("beside")).unwrap();
    let steps = || [program(&w, "echo x >> ../beside/log")];
    let key = format!("`writable = [{}]`", json!(w.root.join("beside")));
    assert_holds(&w.run(&[], steps()).exits(0).stderr, &[&key]);
    assert_holds(&w.result(), &[&key]);
    for (keys, expected) in [("n\n", None), ("y\n", Some("x\n")), ("a\n", Some("x\nx\n"))] {
        let (terminal, skiff) = on_terminal(&w, "auto", steps());
        answer(&terminal, 1, keys);
        skiff.finish().exits(0);
        assert_eq!(w.read("../beside/log").as_deref(), expected);
    }
    w.run(&[], steps()).exits(0);
    assert_eq!(w.read("../beside/log").unwrap(), "x\nx\nx\n");
}

#[test]
fn add_dir_and_outside_widen_it_and_verify_is_inside_it() {
    let w = at_level("full", "outside = ['Bash(touch ../listed)']");
    w.write("../added/.git/config", "mine");
    let steps = [
        write("../added/a", ""),
        bash("touch ../added/b ../added/.git/c"),
        bash("touch ../listed"),
        bash("touch ../unlisted"),
    ];
    w.run(&["--add-dir", "../added", "--verify", "! touch ../by-verify"], steps).exits(0);
    let paths = ["added/a", "added/b", "added/.git/c", "listed", "unlisted", "by-verify"];
    assert_eq!(paths.map(|path| w.root.join(path).exists()), [true, true, false, true, false, false]);
    assert_holds(&w.run(&["--add-dir", "missing"], NO_STEPS).exits(2).stderr, &["not a folder"]);
}

#[test]
fn memory_is_limited() {
    let w = at_level("full", "max_memory_mb = 64");
    let allocate = |mebibytes: u32| format!("dd if=/dev/zero of=/dev/null count=1 bs={mebibytes}M");
    assert_eq!(succeeding(&w, &[], &[&allocate(8), &allocate(200)]), [allocate(8)]);
}

#[test]
fn it_works_for_an_ordinary_user_and_limits_their_processes() {
    for level in LEVELS {
        let w = at_level(level, "max_processes = 20");
        let mut steps = vec![program(&w, "touch inside ../outside; id -u; script -qc tty /dev/null")];
        steps.extend((level == "full").then(|| {
            program(&w, "perl -e 'for (1..40) { defined($p = fork) or die \"no more\"; $p or sleep 1, exit }'")
        }));
        w.model.script(steps);
        // The build folder may be in a home that others cannot enter.
        let binary = w.root.join("skiff");
        std::fs::hard_link(env!("CARGO_BIN_EXE_skiff"), &binary)
            .or_else(|_| std::fs::copy(env!("CARGO_BIN_EXE_skiff"), &binary).map(drop))
            .unwrap();
        let (mut skiff, mut uid) = (w.command(&binary), rustix::process::getuid().as_raw());
        if uid == 0 {
            uid = 65534;
            std::os::unix::fs::chown(&w.root, Some(uid), None).unwrap();
            Running::start(
                w.command("chown").args(["-R", "65534:65534", "home", "project", "tmp"]).current_dir(&w.root),
            )
            .finish()
            .exits(0);
            skiff.uid(uid).gid(uid);
        }
        let stderr = Running::start(skiff.args(["run", "--mode", "auto", "go"])).finish().exits(0).stderr;
        assert_eq!(
            (w.read("inside").is_some(), w.read("../outside"), stderr.contains("weaker")),
            (true, None, level == "landlock"),
            "{stderr}"
        );
        let results = w.model.last().results().concat();
        assert_holds(&results, &[&format!("\n{uid}\n")]);
        assert_holds(&results, if level == "full" { &["/dev/pts/0", "no more"] } else { &[] });
    }
}

#[test]
fn where_namespaces_are_forbidden_it_falls_back_and_says_so() {
    let w = world();
    w.model.script([program(&w, "touch inside ../outside")]);
    // The limit is set inside a user namespace of the test's own, and so binds nothing else.
    let script = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$0\" run --mode auto go";
    let out = Running::start(w.command("unshare").args(["-Ur", "sh", "-c", script, env!("CARGO_BIN_EXE_skiff")]))
        .finish()
        .exits(0);
    assert_holds(&out.stderr, &["weaker than usual", "user namespaces are not available"]);
    assert_eq!((w.read("inside").is_some(), w.read("../outside")), (true, None));
}

#[test]
fn with_no_sandbox_each_command_asks() {
    let w = at_level("none", "");
    assert_holds(
        &w.run(&[], [bash("touch a"), bash("echo looked")]).exits(3).stderr,
        &["there is no sandbox", "--allow 'Bash(touch a)'"],
    );
    assert_eq!((w.read("a"), w.result().as_str()), (None, "looked"));
}
