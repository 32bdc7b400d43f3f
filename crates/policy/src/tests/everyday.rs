//! Ordinary work goes through without a question.

use super::*;

#[test]
fn of_a_hundred_everyday_commands_only_those_that_should_ask_in_auto_do() {
    let rows: Vec<_> = data_lines(include_str!("everyday.txt")).map(|line| line.split_at(8)).collect();
    let policy = policy(Auto, &[]);
    let wrong = rows.iter().filter(|(label, text)| {
        let verdict = judge(&policy, "Bash", command(&text.replace('⏎', "\n"), label.trim() == "network")).verdict;
        let expected = match label.trim() {
            "-" => "allow",
            "risk" => "ask twice",
            _ => "ask",
        };
        word(&verdict) != expected
    });
    assert_eq!((rows.len(), wrong.collect::<Vec<_>>()), (100, Vec::new()));
}
