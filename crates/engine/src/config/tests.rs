//! The system's layer, which a test of the binary cannot move.

use skiff_protocol::{Mode, Problem};

use super::{Config, Overrides};
use crate::Host;

fn load(system: &str, user: &str, overrides: &Overrides) -> Result<Config, Problem> {
    let folder = tempfile::tempdir().unwrap();
    let mut host = Host::new(folder.path(), [("SKIFF_HOME".into(), folder.path().into())]).unwrap();
    host.system_config = folder.path().join("system.toml");
    std::fs::write(&host.system_config, system).unwrap();
    std::fs::write(host.user_config(), user).unwrap();
    Config::load(&host, overrides)
}

#[test]
fn the_user_overrides_the_system_but_not_its_managed_table() {
    let system = "model = 'a/system'\n[managed]\nmode = 'auto'\nmax_cost = 5\npermissions.deny = ['Bash(a)']\nproviders.a.base_url = 'https://gateway'";
    let user =
        "model = 'a/user'\nmax_cost = 9\npermissions.deny = ['Bash(b)']\nproviders.a.base_url = 'https://direct'";
    let config = load(system, user, &Overrides { mode: Some(Mode::Yolo), ..Overrides::default() }).unwrap();
    let settings = &config.settings;
    assert_eq!(settings.model.as_ref().unwrap().id, "user");
    assert_eq!((config.mode(), config.loosest_mode, config.limits().cost), (Mode::Auto, Mode::Auto, Some(5.0)));
    assert_eq!(settings.permissions.deny, ["Bash(b)", "Bash(a)"]);
    assert_eq!(settings.providers["a"].base_url.as_deref(), Some("https://gateway"));
    assert_eq!(config.warnings.iter().filter(|warning| warning.message.contains("overruled by [managed]")).count(), 3);
}

#[test]
fn the_user_may_be_stricter_than_the_managed_table() {
    let config = load("[managed]\nmode = 'auto'\nmax_cost = 5", "max_cost = 1", &Overrides::default()).unwrap();
    assert_eq!((config.mode(), config.limits().cost, config.warnings.len()), (Mode::Ask, Some(1.0), 0));
}

#[test]
fn a_managed_list_that_loosens_replaces_everyone_elses() {
    let system = "[managed.sandbox]\noutside = []\nhosts = ['a.test', 'b.test']";
    let config =
        load(system, "[sandbox]\noutside = ['Bash']\nhosts = ['c.test']\nports = [1]", &Overrides::default()).unwrap();
    let sandbox = &config.settings.sandbox;
    assert_eq!(
        (sandbox.outside.len(), sandbox.hosts.join(" "), &sandbox.ports[..]),
        (0, "a.test b.test".into(), &[1][..])
    );
    assert!(config.is_sandbox_managed);
}

#[test]
fn a_mistake_in_the_managed_table_has_its_line() {
    let problem = load("[managed]\n\nmdoe = 'ask'", "", &Overrides::default()).unwrap_err();
    assert!(problem.message.ends_with("system.toml:3"), "{problem}");
}
