//! What is masked, what stays, and what can be put back. Tokens are made at run time, so that none is committed.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const ALNUM: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

fn drawn(alphabet: &str, length: usize, seed: usize) -> String {
    let draw = |index| usize::from(Sha256::digest(format!("{seed} {index}"))[0]) % alphabet.len();
    (0..length).map(|index| char::from(alphabet.as_bytes()[draw(index)])).collect()
}

fn random(length: usize) -> String {
    drawn(ALNUM, length, length)
}

fn token() -> String {
    format!("ghp_{}", random(36))
}

fn marker(word: &str) -> String {
    format!("-----{word} RSA PRIVATE {}-----", "KEY")
}

fn key_lines(seed: usize) -> Vec<String> {
    let line = |length, index| drawn(&format!("{ALNUM}+/"), length, seed * 4 + index);
    vec![marker("BEGIN"), line(64, 0), line(64, 1), line(8, 2), marker("END")]
}

fn vault() -> Vault {
    Vault::new([7; 32])
}

/// The masked text with each placeholder written as `<label>`. It must unmask, and be masked for good.
#[track_caller]
fn shown(vault: &mut Vault, text: &str, file: Option<&str>) -> String {
    let masked = vault.mask(text, file.map(Path::new)).into_owned();
    assert_eq!(vault.unmask(&masked).as_deref(), Ok(text));
    assert_eq!(vault.mask(&masked, file.map(Path::new)), masked);
    let short = |placeholder: &str| format!("<{}>", placeholder.split(':').nth(1).unwrap());
    Vault::placeholders(&masked)
        .fold(masked.clone(), |text, placeholder| text.replace(placeholder, &short(placeholder)))
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(shown(&mut vault(), text, None), expected);
}

#[test]
fn tokens_are_known_by_their_shape() {
    let rows = [
        ("github-token", token()),
        ("github-token", format!("github_pat_{}_{}", random(22), random(59))),
        ("gitlab-token", format!("glpat-{}", random(20))),
        ("anthropic-key", format!("sk-ant-api03-{}", random(95))),
        ("openai-key", format!("sk-proj-{}", random(120))),
        ("api-key", format!("sk-{}", random(48))),
        ("aws-key-id", format!("AKIA{}", random(16).to_uppercase())),
        ("google-key", format!("AIza{}", random(35))),
        ("slack-token", format!("xoxb-{0}-{0}-{1}", drawn("0123456789", 12, 0), random(24))),
        ("stripe-key", format!("sk_live_{}", random(24))),
        ("npm-token", format!("npm_{}", random(36))),
        ("pypi-token", format!("pypi-AgE{}", random(90))),
        ("hugging-face-token", format!("hf_{}", drawn(ALNUM.trim_end_matches(char::is_numeric), 34, 0))),
        ("sendgrid-key", format!("SG.{}.{}", random(22), random(43))),
        ("jwt", format!("eyJ{}.eyJ{}.{}", random(17), random(40), random(43))),
    ];
    for (kind, token) in rows {
        for frame in ["@", "é@é", "x = \"@\"", "Is it @.", "a\\n@\\n", "?t%3D@&", "\x1b[1;31m@\x1b[0m", "Bearer @"] {
            check(&frame.replace('@', &token), &frame.replace('@', &format!("<{kind}>")));
        }
    }
}

#[test]
fn context_gives_a_secret_away_and_it_is_then_masked_everywhere() {
    let rows = [
        ("aws-secret-key", "AWS_SECRET_ACCESS_KEY = §"),
        ("aws-secret-key", "\"SecretAccessKey\": \"§\","),
        ("bearer-token", "curl -H 'Authorization: Bearer §'"),
        ("basic-credentials", "authorization: Basic §"),
        ("url-password", "postgres://app:§@db:5432/app"),
        ("url-password", "redis://:§@cache"),
    ];
    for (kind, frame) in rows {
        let frame = format!("§ {frame}");
        check(&frame.replace('§', &random(40)), &frame.replace('§', &format!("<{kind}>")));
    }
    check(&format!("ftp://me:{}@host p@s", "p@s"), "ftp://me:<url-password>@host p@s");
}

#[test]
fn ordinary_text_stays() {
    let lines = [
        "commit = '9fceb02d0ae598e95dc970b74767f19372d61af8' id = 123e4567-e89b-12d3-a456-426614174000",
        "password = request.form['password']",
        "task-runner-with-a-very-long-name-2 sk-learn-pipeline-for-version-2 npm_config_registry hf_hub_download",
        "Authorization: Bearer ${TOKEN} or Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "a://u:${PASS}@h a://u:$PASS@h a://%s:%s@h a://u:<password>@h a://{}:{}@h a://user:password@h a://u:***@h",
        "http://host:80/a@b http://host:80?to=a@b ssh://git@host:22 http://[::1]:80@ http://a:b@c",
        &format!("ghp_{}", "x".repeat(36)),
        &format!("if line == \"{}\" {{\n    return body;\n}}\nlet end = \"{}\";", marker("BEGIN"), marker("END")),
        &format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", random(64)),
    ];
    for line in lines {
        assert_eq!(vault().mask(line, None), line);
    }
}

#[test]
fn a_private_key_is_masked_line_by_line_however_it_is_framed() {
    let frames = [
        "@\n",
        "@\r\n",
        "@\\n",
        "@\\r\\n",
        "@ ",
        "    @\n",
        "keys/a.pem:12:@\n",
        "a.pem-12-@\n",
        "12|@\n",
        "  12\t@\n",
        "+@\n",
        "-@\n",
        "# @\n",
        "\"@\\n\" +\n",
    ];
    let hidden = || "<private-key>".to_owned();
    let expected = [marker("BEGIN"), hidden(), hidden(), hidden(), marker("END")];
    for (seed, frame) in (0..20).flat_map(|seed| frames.map(|frame| (seed, frame))) {
        let framed = |lines: &[String]| lines.iter().map(|line| frame.replace('@', line)).collect::<String>();
        for kept in [0..5, 0..3, 0..4, 1..5, 2..5] {
            check(&framed(&key_lines(seed)[kept.clone()]), &framed(&expected[kept]));
        }
    }
}

#[test]
fn a_line_of_a_key_is_then_masked_alone() {
    let (mut vault, lines) = (vault(), key_lines(0));
    vault.mask(&lines.iter().map(|line| format!("+{line}\n")).collect::<String>(), None);
    assert_eq!(shown(&mut vault, &lines[2], None), "<private-key>");
}

#[test]
fn env_files_are_known_by_name() {
    for name in [".env", "a/.env.local", "prod.env", ".envrc", ".env.production.local", ".ENV"] {
        assert!(Vault::is_env_file(Path::new(name)), "{name}");
    }
    for name in [".env.example", ".env.local.sample", "template.env", "env.rs", ".env/a.py", ".environment", "a.env.ts"]
    {
        assert!(!Vault::is_env_file(Path::new(name)), "{name}");
    }
}

#[test]
fn secret_settings_are_masked_in_their_file_and_in_later_text() {
    let rows = [
        ("DB_PASSWORD", "\u{FEFF}DB_PASSWORD=@\r\n", "tr0ub4dor"),
        ("API_KEY", "export API_KEY = \"@\" # mine\n", "two words#here"),
        ("APP_SECRET", "APP_SECRET='@'", "pässwörd\\"),
        ("OLD_TOKEN", "# OLD_TOKEN=@ # retired\n", "abcdefgh"),
        ("KEY_2", "A=\"unclosed\nKEY_2=\"@\"\n", "abcdefgh"),
        ("SIGNING_KEY", "SIGNING_KEY=\"@\r\n  @\"\n", "first half"),
        ("ANYTHING", "ANYTHING=@\n", &format!("/{}", random(31))),
        ("HOOK", "HOOK=@\n", &format!("https://example.org/{}", random(32))),
        ("url-password", "DATABASE_URL=mysql://app:@§db/app\n", "tr0ub4dor"),
    ];
    for (label, frame, value) in rows {
        let (mut vault, hidden) = (vault(), format!("<{label}>"));
        let framed = |value| frame.replace('@', value).replace('§', "@");
        assert_eq!(shown(&mut vault, &framed(value), Some(".env")), framed(&hidden));
        assert_eq!(shown(&mut vault, &format!("got {value}!"), None), format!("got {hidden}!"));
    }
}

#[test]
fn other_settings_stay() {
    let text = "PORT=3000\nAUTH=true\nKEY=short\nTOKEN_URL=https://example.org/oauth/token\nSSH_KEY=~/.ssh/id_ed25519\n\
        TOKEN_TTL=86400000\nAUTH_PROVIDER=keycloak\nSECRET=${OTHER_SECRET}\nPASSWORD= # fill this in\n\
        BUILD=9fceb02d0ae598e95dc970b74767f19372d61af8\n# the key = anything you like\nLLM=Qwen2.5-Coder-32B-Instruct\n";
    assert_eq!(vault().mask(text, Some(Path::new(".env"))), text);
}

#[test]
fn a_default_password_is_masked_only_in_its_setting_and_an_escaped_one_as_printed_too() {
    let mut vault = vault();
    let text = "A_PASS=postgres\nB_PASS=\"one\\\"two\\$3\"";
    assert_eq!(shown(&mut vault, text, Some(".env")), "A_PASS=<A_PASS>\nB_PASS=\"<B_PASS>\"");
    assert_eq!(shown(&mut vault, "use postgres; one\"two$3", None), "use postgres; <B_PASS>");
}

#[test]
fn a_placeholder_depends_on_the_value_and_the_salt_alone() {
    let (token, mut taught) = (token(), vault());
    taught.learn("MINE", &token);
    assert_eq!(taught.mask(&token, None), vault().mask(&token, None));
    assert_ne!(taught.mask(&token, None), Vault::new([8; 32]).mask(&token, None));
}

#[test]
fn values_that_overlap_are_masked_as_one_and_short_ones_not_at_all() {
    let mut vault = vault();
    [("a b", "12345678"), ("B", "5678abcd"), ("C", "1234567")]
        .iter()
        .for_each(|(name, value)| vault.learn(name, value));
    assert_eq!(shown(&mut vault, "12345678abcd 12345678 1234567", None), "<value> <a-b> 1234567");
}

#[test]
fn each_of_many_values_that_start_alike_is_found() {
    let (mut vault, values) =
        (vault(), (0..1000).map(|index| format!("the-same-start-{index:04}\n")).collect::<String>());
    vault.learn("V", &values);
    assert_eq!(Vault::placeholders(&vault.mask(&values, None)).count(), 1000);
}

#[test]
fn a_secret_belongs_to_the_files_that_held_it() {
    let (mut vault, token) = (vault(), token());
    let placeholder = vault.mask(&token, Some(Path::new("a")));
    vault.mask(&placeholder, Some(Path::new("b")));
    assert_eq!(["a", "b"].map(|file| vault.came_from(&placeholder, Path::new(file))), [true, false]);
    assert_eq!(self::vault().unmask(&format!("x {placeholder}")), Err(placeholder.into_owned()));
}

#[test]
fn a_secret_is_revealed_by_placeholder_or_name_before_or_after_it_is_seen() {
    let text = format!("A={}\nB=a://u:{}@h\nC_KEY=abcdefghi\n", token(), random(9));
    let mut vault = vault();
    vault.reveal("B");
    vault.reveal(&self::vault().mask(&token(), None));
    assert_eq!(shown(&mut vault, &text, Some(".env")), text.replace("abcdefghi", "<C_KEY>"));
    vault.reveal("C_KEY");
    assert_eq!(shown(&mut vault, &text, None), text);
}

#[test]
fn a_full_vault_still_masks_and_still_learns_settings() {
    let mut vault = vault();
    let flood: String = (0..16_000).map(|index| format!("ghp_a{index:035}\n")).collect();
    assert_eq!(Vault::placeholders(&vault.mask(&flood, None)).count(), 16_000);
    assert!(vault.size <= ROOM);
    let masked = vault.mask(&token(), None).into_owned();
    assert_eq!(vault.unmask(&masked), Err(masked));
    vault.mask("KEY=abcdefghi", Some(Path::new(".env")));
    assert_eq!(shown(&mut vault, "abcdefghi", None), "<KEY>");
}

/// Any of these would take minutes if it were quadratic.
#[test]
fn repetitive_text_takes_linear_time() {
    let (begin, end) = (marker("BEGIN"), marker("END"));
    for piece in
        ["sk-", "eyJ-", "a://b:", "bearer ", "[secret:", "KEY=\"\n", "KEY=\\\"\n", "a", "PRIVATE KEY ", &begin, &end]
    {
        let mut vault = vault();
        vault.learn("A", "aaaaaaaa");
        vault.mask(&piece.repeat(300_000 / piece.len()), Some(Path::new(".env")));
    }
}

fn pieces() -> impl Strategy<Value = String> {
    let fixed = [
        "\n", "\r\n", "\\n", " ", "\"", "'", "=", "+", "#", "\nKEY=", "a://u:", "@h", "Bearer ", "[secret:", "learned!",
    ];
    let pieces = [fixed.map(String::from).to_vec(), key_lines(0), vec![token(), random(24)]].concat();
    let piece = prop_oneof![6 => prop::sample::select(pieces), 1 => "[a-cé\\\\/:\\]😀\u{a0}]{1,9}"];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn masking_can_be_undone_is_idempotent_and_keeps_lines(text in pieces(), is_env: bool) {
        let mut vault = vault();
        vault.learn("L", "learned!");
        let shown = shown(&mut vault, &text, is_env.then_some(".env"));
        prop_assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
        prop_assert!(!shown.contains("learned!"));
    }
}
