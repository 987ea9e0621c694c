//! The hosts from which a package manager fetches, as its own settings name them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::words::is_in;
use crate::config::HostPort;
use crate::workspace::Workspace;

const MOST_SETTINGS_BYTES: u64 = 1 << 20;
/// One approval opens them all, and nobody would read a longer list.
const MOST_HOSTS: usize = 8;

#[derive(Deserialize)]
struct Table {
    manager: Vec<Manager>,
}

/// `assets/registries.toml` explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manager {
    name: String,
    programs: String,
    public: Vec<String>,
    variables: BTreeMap<String, String>,
    files: Vec<String>,
    replacing: String,
    adding: String,
    mirrored: Vec<String>,
}

static MANAGERS: LazyLock<Vec<Manager>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/registries.toml")).map_or(Vec::new(), |table: Table| table.manager)
});

pub struct Registries {
    pub manager: &'static str,
    pub hosts: Vec<HostPort>,
}

/// `arguments` may name a registry too, as `--index-url` does.
pub fn of_program(program: &str, arguments: &[&str], workspace: &Workspace) -> Option<Registries> {
    let manager = MANAGERS.iter().find(|manager| is_in(&manager.programs, program))?;
    let hosts = manager.hosts(&format!("{}\n{}", manager.settings(workspace), arguments.join(" ")));
    Some(Registries { manager: &manager.name, hosts })
}

/// Those of the first manager that uses this host.
pub fn around(host: &HostPort, workspace: &Workspace) -> Option<Registries> {
    let of = |manager: &'static Manager| Registries {
        manager: &manager.name,
        hosts: manager.hosts(&manager.settings(workspace)),
    };
    MANAGERS.iter().map(of).find(|registries| registries.hosts.contains(host))
}

fn read_settings(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= MOST_SETTINGS_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// `None` for one that starts with a variable which is not set.
fn path_of(file: &str, workspace: &Workspace) -> Option<PathBuf> {
    if let Some(rest) = file.strip_prefix("~/") {
        return Some(workspace.home.join(rest));
    }
    let Some(rest) = file.strip_prefix('$') else { return Some(workspace.absolute(file)) };
    let (variable, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some(workspace.absolute(std::env::var(variable).ok()? + below))
}

/// Maven's sample settings are full of addresses in comments.
fn without_xml_comments(settings: &str) -> String {
    let mut pieces = settings.split("<!--");
    let first = pieces.next();
    first.into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1))).collect()
}

impl Manager {
    /// All of them as one text, the weakest first.
    fn settings(&self, workspace: &Workspace) -> String {
        let mut texts = Vec::new();
        for path in self.files.iter().filter_map(|file| path_of(file, workspace)) {
            texts.extend(read_settings(&workspace.path_of(&path)));
        }
        for (variable, key) in &self.variables {
            texts.extend(std::env::var(variable).map(|value| format!("{key} {value}")));
        }
        texts.join("\n")
    }

    /// In every format, an address follows its key with only punctuation or other addresses between.
    fn hosts(&self, settings: &str) -> Vec<HostPort> {
        let settings = without_xml_comments(settings);
        let mut main = None;
        let mut further = Vec::new();
        let mut key = "";
        let lines = settings.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
        let words = lines.flat_map(|line| line.split(|letter: char| " \t=\"'<>[],|".contains(letter)));
        for word in words.filter(|word| !word.is_empty()) {
            let Some(host) = HostPort::of_url(word).filter(|_| word.contains("://")) else {
                key = word.strip_prefix("--").unwrap_or(word).trim_end_matches(':');
                // As in `@scope:registry`.
                key = &key[key.rfind(':').unwrap_or(0)..];
                continue;
            };
            if is_in(&self.replacing, key) {
                main = Some(host);
            } else if is_in(&self.adding, key) {
                further.push(host);
            }
        }
        let is_mirrored = self.mirrored.iter().any(|sign| settings.contains(sign));
        let used = if is_mirrored { &[] } else { &self.public[..] };
        let public: Vec<_> = used.iter().filter_map(|host| HostPort::new(host, 443)).collect();
        let mut hosts = main.filter(|main| !public.contains(main)).map_or(public, |main| vec![main]);
        for host in further {
            if !hosts.contains(&host) && hosts.len() < MOST_HOSTS {
                hosts.push(host);
            }
        }
        hosts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manager(name: &str) -> &'static Manager {
        MANAGERS.iter().find(|manager| manager.name == name).unwrap()
    }

    fn hosts(name: &str, settings: &str) -> Vec<String> {
        manager(name).hosts(settings).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_registry_in_the_settings_takes_the_place_of_the_public_ones() {
        for (name, settings, wanted) in [
            ("pip", "[global]\nindex-url = https://u:p@a.example/s\n", &["a.example:443"][..]),
            ("pip", "index-url = https://a.example\ninstall -i http://b.example:81/s six", &["b.example:81"]),
            (
                "pip",
                "index-url=https://a.example\nextra-index-url =\n  https://b.example\n  https://c.example",
                &["a.example:443", "b.example:443", "c.example:443"],
            ),
            ("npm", "registry=https://a.example/\n@s:registry=https://b.example/", &["a.example:443", "b.example:443"]),
            ("Cargo", "[source.m]\nregistry = \"sparse+https://a.example/i/\"", &["a.example:443"]),
            ("Bun", "[install]\nregistry = \"https://a.example\"", &["a.example:443"]),
            (
                "Maven",
                "<!--\n<url>http://b.example</url> --><mirrorOf>*</mirrorOf><url>https://a.example/m</url>",
                &["a.example:443"],
            ),
        ] {
            assert_eq!(hosts(name, settings), wanted, "{settings}");
        }
    }

    #[test]
    fn other_addresses_in_the_settings_are_not_offered() {
        let public = hosts("uv", "");
        assert_eq!(public.len(), manager("uv").public.len());
        let settings = "# index-url = \"https://a.example\"\n[project.urls]\nHomepage = \"https://b.example\"";
        assert_eq!(hosts("uv", settings), public);
        assert_eq!(hosts("uv", &format!("index-url = \"https://{}/simple\"", manager("uv").public[0])), public);
    }
}
