//! The profile for macOS's `sandbox-exec`. It is a pure function, so that it can be tested anywhere.

use std::path::Path;

use super::Reach;

const BASE: &str = include_str!("../../data/seatbelt.sb");

/// In a profile the last rule that matches wins. `proxy_port` is where the proxy for listed hosts listens.
///
/// macOS has no private loopback, so commands reach only the ports that are listed.
pub fn profile(reach: &Reach, proxy_port: Option<u16>) -> String {
    let mut profile = BASE.to_owned();
    let writable = reach.writable.iter().map(|path| (path, "allow"));
    let mut writes: Vec<_> = writable.chain(reach.read_only.iter().map(|path| (path, "deny"))).collect();
    writes.sort_by_key(|(path, _)| path.components().count());
    for (path, verdict) in writes {
        profile += &format!("({verdict} file-write* (subpath {}))\n", quoted(path));
    }
    // Renaming a folder would carry what is protected inside it out from under its rule.
    let parents = reach.read_only.iter().chain(&reach.hidden).flat_map(|path| path.ancestors().skip(1));
    let parents = parents.filter(|parent| reach.writable.iter().any(|writable| parent.starts_with(writable)));
    for parent in parents.collect::<std::collections::BTreeSet<_>>() {
        profile += &format!("(deny file-write-unlink (literal {}))\n", quoted(parent));
    }
    for path in &reach.hidden {
        profile += &format!("(deny file-read-data file-write* (subpath {}))\n", quoted(path));
    }
    for path in &reach.readable {
        profile += &format!("(allow file-read-data (subpath {}))\n", quoted(path));
    }
    for path in &reach.sockets {
        profile += &format!("(allow network-outbound (remote unix-socket (path-literal {})))\n", quoted(path));
    }
    for port in reach.ports.iter().chain(&proxy_port) {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    if reach.has_network {
        profile += "(allow network-outbound (remote ip) (literal \"/private/var/run/mDNSResponder\"))\n";
    }
    profile
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_paths_come_after_outer_ones_and_names_stay_text() {
        let reach = Reach {
            writable: vec!["/p/.git/cache".into(), "/p".into()],
            read_only: vec!["/p/.git".into()],
            hidden: vec!["/h/a\")(allow default".into()],
            readable: vec!["/h/b".into()],
            ports: vec![5432],
            ..Reach::default()
        };
        let rules = r#"(allow file-write* (subpath "/p"))
(deny file-write* (subpath "/p/.git"))
(allow file-write* (subpath "/p/.git/cache"))
(deny file-write-unlink (literal "/p"))
(deny file-read-data file-write* (subpath "/h/a\")(allow default"))
(allow file-read-data (subpath "/h/b"))
(allow network-outbound (remote tcp "localhost:5432"))
"#;
        assert_eq!(profile(&reach, None), format!("{BASE}{rules}"));
        assert!(BASE.contains("(deny default)") && !BASE.contains("network-outbound"));
        assert!(profile(&Reach { has_network: true, ..reach }, None).contains("(remote ip)"));
    }
}
