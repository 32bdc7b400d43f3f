//! Each case reads: the text, the old and new passages, the outcome.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn edit(text: &str, old: &str, new: &str, all: bool) -> Result<String, Miss> {
    replace(text, Replacement { old, new, all }).map(|edited| edited.text)
}

#[track_caller]
fn check(text: &str, old: &str, new: &str, expected: Result<&str, Miss>) {
    assert_eq!(edit(text, old, new, false), expected.map(String::from));
}

#[test]
fn the_end_of_the_file_stays_as_it_is() {
    check("a\nb", "a", "x", Ok("x\nb"));
    check("a\nb\n\n\n", "a", "x", Ok("x\nb\n\n\n"));
    check("a\nb", "b\n", "x\n", Ok("a\nx"));
}

#[test]
fn a_uniform_shift_is_made_up_for() {
    let body = "def f():\n        a()\n\n        b()\n";
    check(
        body,
        "    a()\n\n    b()",
        "    a()\n    if x:\n        c()\n",
        Ok("def f():\n        a()\n        if x:\n            c()\n\n"),
    );
    check(body, "    b()", "    b()\n    c()", Ok("def f():\n        a()\n\n        b()\n        c()\n"));
    check("\t\tfoo()\n", "\t\t\tfoo()", "\t\t\tbar()\n\t\t\t\tbaz()", Ok("\t\tbar()\n\t\t\tbaz()\n"));
}

#[test]
fn any_other_difference_in_whitespace_is_refused() {
    check("\t\tfoo()\n", "        foo()", "        bar()", Err(Miss::NotFound));
    check("  a\n    b\n", "a\nb", "x", Err(Miss::NotFound));
    check("\tfoo()\n", "\t\tfoo()", "bar()", Err(Miss::CannotShift(1)));
    check(" a\n b\n  a\n  b\n", "a\nb", "x", Err(Miss::Ambiguous(vec![1, 3])));
}

#[test]
fn repeated_matches_are_listed_unless_all_are_wanted() {
    check("x\nx\nx\n", "x", "y", Err(Miss::Ambiguous(vec![1, 2, 3])));
    check("x\nx\nx\n", "x\nx", "y", Err(Miss::Ambiguous(vec![1, 2])));
    assert_eq!(edit("x\nx\nx\n", "x", "y", true), Ok("y\ny\ny\n".into()));
    assert_eq!(edit("aaa", "aa", "b", true), Ok("ba".into()));
}

#[test]
fn an_edit_that_was_already_made_is_recognised() {
    check("a\nnew\n", "old", "new", Err(Miss::OnlyNew(2)));
    check("use a;\nuse b;\n", "use a;", "use a;\nuse b;", Err(Miss::AlreadyApplied(1)));
    check("f()\nf()\n", "f()\n", "f()\nf()\n", Err(Miss::AlreadyApplied(1)));
    check("  a\n  x\n  b\n", "a\nb", "a\nx\nb", Err(Miss::OnlyNew(1)));
    check("  a\n  b\n  c\n", "a\nb", "a\nb\nc", Err(Miss::AlreadyApplied(1)));
    assert_eq!(edit("id_of(id)", "id", "id_of", true), Ok("id_of(id_of)".into()));
}

#[test]
fn common_new_text_is_no_sign_of_an_edit() {
    check("}\n}\n", "missing }", "}", Err(Miss::NotFound));
    check("a\n", "missing", "", Err(Miss::NotFound));
    check("use a;\nuse b; \n", "use a;\nuse b;\n", "use a;\n", Err(Miss::NotFound));
    check("timeout = 300\n", "timeout=300", "timeout = 30", Err(Miss::NotFound));
}

#[test]
fn a_change_of_indentation_is_never_shifted() {
    check("if a:\n    b()\n", "    b()", "        b()", Ok("if a:\n        b()\n"));
    check("if a:\n        b()\n", "    b()", "        b()", Err(Miss::OnlyNew(2)));
    check("if a:\n    b()\n", "        b()", "    b()", Err(Miss::OnlyNew(2)));
}

#[test]
fn the_nearest_lines_show_their_whitespace_when_that_is_what_differs() {
    let text = "fn main() {\n\t\tlet total = add(1, 2); \n}\n";
    let nearest = |wanted| nearest_lines(text, wanted).unwrap().split_once('\n').unwrap().1.to_owned();
    assert_eq!(nearest("    let total = add(1,2);"), "2|→→let total = add(1, 2);·");
    assert_eq!(nearest("let sum = add(1, 2);"), "2|\t\tlet total = add(1, 2); ");
    assert_eq!(nearest_lines(text, "nothing like it"), None);
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_unique_exact_match_changes_only_itself(before in "[a語 \t\n]{0,12}", new in "[ab語 \t\n]{0,8}", after in "[a語 \t\n]{0,12}") {
        prop_assert_eq!(edit(&format!("{before}X{after}"), "X", &new, false), Ok(format!("{before}{new}{after}")));
    }

    #[test]
    fn an_edit_that_succeeds_changes_something(text in "[a語 \t\n]{0,12}", old in "[a語 \t\n]{0,4}", new in "[a語 \t\n]{0,4}") {
        prop_assert_ne!(edit(&text, &old, &new, false), Ok(text));
    }
}
