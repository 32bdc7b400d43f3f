//! What a sandboxed command can connect to.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use skiff_testkit::{Model, Proxy};

use super::*;

/// Answers each connection with "hello", and returns its port.
fn greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"hello\n"))));
    port
}

#[test]
fn the_machines_loopback_is_reached_only_through_a_listed_port_or_with_the_network() {
    let port = greeter();
    let reach = format!("cat < /dev/tcp/127.0.0.1/{port}");
    for level in LEVELS {
        let w = at_level(level, "");
        assert_eq!(succeeding(&w, &[], &[&reach]), [""; 0]);
        if level == "full" {
            assert_holds(&w.result(), &[&format!("`ports = [{port}]`")]);
        }
        let online = || call("Bash", json!({"command": reach, "network": true}));
        w.run(&[], [online()]).exits(3);
        w.run(&["--allow", "Bash"], [online()]).exits(0);
        assert_eq!(w.result(), "hello");
    }
    assert_eq!(succeeding(&at_level("full", &format!("ports = [{port}]")), &[], &[&reach]), [&reach]);
}

#[test]
fn a_sessions_commands_share_a_loopback_and_signal_no_others_until_there_is_a_job() {
    let w = world();
    let bystander = Running::start(w.command("sleep").arg("300"));
    let serve = "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => \"127.0.0.1:3000\", Listen => 1) or die; \
                 open F, \">up\"; while ($c = $s->accept) { print $c \"served\"; close $c }' & echo $! > pid";
    let signal_outside = format!("kill -0 {}", bystander.child.id());
    let scripts = [
        &signal_outside,
        serve,
        "until [ -e up ]; do sleep 0.01; done; grep served < /dev/tcp/127.0.0.1/3000",
        "kill $(cat pid)",
    ];
    assert_eq!(succeeding(&w, &[], &scripts), scripts[usize::from(kernel_is_at_least(6, 12))..]);
}

fn kernel_is_at_least(major: u32, minor: u32) -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    release.split(['.', '-']).take(2).map(|part| part.parse::<u32>().unwrap()).ge([major, minor])
}

#[test]
fn a_unix_socket_is_reached_only_when_it_is_listed() {
    for is_listed in [false, true] {
        let w = world();
        let sockets = ["tmp/listed.sock", "tmp/other.sock"].map(|name| w.root.join(name));
        let _listeners = sockets.each_ref().map(|socket| UnixListener::bind(socket).unwrap());
        w.configure(
            "openai-chat",
            &format!(
                "[sandbox]\nsockets = [{}]",
                if is_listed { json!(sockets[0]).to_string() } else { String::new() }
            ),
        );
        let scripts = sockets.map(|socket| {
            format!(
                "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new($ARGV[0]) or die \"$ARGV[0]: $!\"' {}",
                socket.display()
            )
        });
        assert_eq!(succeeding(&w, &[], &[&scripts[0], &scripts[1]]), scripts[..usize::from(is_listed)]);
        assert_holds(&w.result(), &["`sockets = [", "other.sock"]);
    }
}

#[test]
fn listed_hosts_are_reached_through_the_proxy_and_hold_the_network_to_themselves() {
    let (server, direct) = (Model::start(), greeter());
    let upstream = Proxy::start(server.address());
    let mut w = at_level("full", &format!("hosts = ['*.pkg.test', '{}']", server.address()));
    w.set("https_proxy", format!("http://user:pass@{}", upstream.address()));
    let get = |url: &str| {
        format!(
            "exec 3<> /dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf 'GET {url} HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3 | grep 404"
        )
    };
    let scripts = [get(&server.url()), get("http://a.pkg.test/x"), get("http://other.test/")];
    assert_eq!(succeeding(&w, &[], &scripts.each_ref().map(String::as_str)), scripts[..2]);
    assert_holds(&w.result(), &["`hosts = [\"other.test\"]`"]);
    assert_holds(&upstream.heads().concat(), &["GET http://a.pkg.test:80/x", "Basic dXNlcjpwYXNz"]);

    w.run(
        &["--allow", "Bash"],
        [call("Bash", json!({"command": format!("cat < /dev/tcp/127.0.0.1/{direct}"), "network": true}))],
    )
    .exits(0);
    assert!(!w.result().contains("hello"));
}
