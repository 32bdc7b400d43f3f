//! `Read` shows any file within bounds, and never hangs.

use base64::Engine;
use serde_json::json;
use skiff_testkit::{assert_holds, call, refuse, say};

use crate::{APIS, bash, read, world, world_with};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x03\0\0\0\x02\x08\x02\0\0\0";

#[test]
fn a_page_says_where_to_go_on() {
    let w = world();
    w.write("f", "a\r\nb\r\nc\r\nd");
    let page = |offset: u32| call("Read", json!({"file_path": "f", "offset": offset, "limit": 2}));
    w.run(&[], [page(2), page(4), page(5)]).exits(0);
    assert_eq!(
        w.model.last().results(),
        ["2|b\n3|c\n[Lines 2-3 of 4. Go on with offset 4.]", "4|d", "f has only 4 lines."]
    );
}

#[test]
fn huge_and_binary_files_fit_a_small_window() {
    let w = world_with("openai-chat", "context_window = 8000");
    w.write("line.json", format!("{}needle{}", "1,".repeat(1_250_000), "2,".repeat(1_250_000)));
    w.write("a.zip", [&b"PK\x03\x04\0\0needle"[..], &[0; 9000]].concat());
    w.write("huge.log", "a line of the log\n".repeat(1_000_000));
    let last_line = call("Read", json!({"file_path": "huge.log", "offset": 1_000_000}));
    w.run(
        &[],
        [read("line.json"), read("a.zip"), call("Grep", json!({"pattern": "needle"})), read("huge.log"), last_line],
    )
    .exits(0);
    let results = w.model.last().results();
    assert!(results.iter().all(|result| result.len() < 4500), "{results:?}");
    assert_holds(&results[0], &["1|1,1,", "cut at 1000 bytes", "cut -c"]);
    assert_holds(&results[1], &["binary", "zip archive", "9012 bytes"]);
    assert_holds(&results[2], &["line.json:1:…", "1,needle2,"]);
    assert_holds(&results[3], &["Go on with offset"]);
    assert_eq!(results[4], "1000000|a line of the log");
}

#[test]
fn what_is_not_a_file_is_named_for_what_it_is() {
    let w = world();
    w.write("src/parser.rs", "");
    let paths = ["pipe", "/dev/zero", "src", "src/parsr.rs", "src/parser.rs", "loop", ""];
    w.run(&[], [bash("mkfifo pipe; ln -s loop loop")].into_iter().chain(paths.map(read))).exits(0);
    let expected = [
        "pipe, socket or device",
        "pipe, socket or device",
        "folder:\nparser.rs",
        "has parser.rs",
        "empty",
        "symbolic links",
        "not a path",
    ];
    w.model.last().results()[1..].iter().zip(expected).for_each(|(result, part)| assert_holds(result, &[part]));
}

#[test]
fn images_go_to_models_that_take_them_by_their_bytes_and_not_their_names() {
    let encoded = base64::engine::general_purpose::STANDARD.encode(PNG);
    for api in APIS {
        for (config, content, is_sent) in [("", PNG, true), ("images = false", PNG, false), ("", b"<html>", false)] {
            let w = world_with(api, config);
            w.write("x.png", content);
            w.run(&[], [read("x.png")]).exits(0);
            let sent = w.model.last().text();
            assert_eq!(sent.contains(&encoded) && sent.contains("image/png"), is_sent, "{sent}");
            assert_holds(&w.result(), &[if content == PNG { "PNG image, 3x2" } else { "1|<html>" }]);
        }
    }
}

#[test]
fn an_image_that_the_provider_rejects_is_left_out_and_the_turn_goes_on() {
    let w = world();
    w.write("x.png", PNG);
    let out =
        w.run(&[], [read("x.png"), refuse(400, json!({"message": "content must be a string"})), say("Fine.")]).exits(0);
    assert!(!w.model.last().text().contains("image/png"));
    assert_holds(&w.result(), &["left out"]);
    assert_holds(&out.stderr, &["without the earlier images", "must be a string"]);
}
