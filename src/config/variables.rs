//! `${NAME}` and `${NAME:-default}` in settings.

use std::path::Path;

use anyhow::{Context, Result};

/// Fills them in from the environment.
pub fn expanded(text: &str) -> Result<String> {
    filled_in(text, variable)
}

/// What expands to exactly `text`. No variable has an empty name, so each `$` comes back as a default.
pub fn unexpandable(text: &str) -> String {
    text.replace("${", "${:-$}{")
}

/// Also knows the names that editors define for their MCP servers.
pub fn expanded_in_project(text: &str, root: &Path, home: &Path) -> Result<String> {
    filled_in(text, |name| match name {
        "workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR" => Ok(root.display().to_string()),
        "workspaceFolderBasename" => Ok(root.file_name().unwrap_or_default().display().to_string()),
        "userHome" => Ok(home.display().to_string()),
        "pathSeparator" | "/" => Ok("/".into()),
        _ => match name.split_once(':') {
            Some(("env", name)) => variable(name),
            // An editor would ask the user for this one.
            Some(("input", id)) => {
                variable(&id.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
            }
            _ => variable(name),
        },
    })
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).ok().with_context(|| format!("it needs the variable {name}"))
}

fn filled_in(mut text: &str, value_of: impl Fn(&str) -> Result<String>) -> Result<String> {
    let mut filled = String::new();
    while let Some((start, rest)) = text.split_once("${")
        && let Some((inner, rest)) = rest.split_once('}')
    {
        filled += start;
        filled += &match inner.split_once(":-") {
            Some((name, default)) => value_of(name).unwrap_or_else(|_| default.into()),
            None => value_of(inner)?,
        };
        text = rest;
    }
    Ok(filled + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_editors_names_are_filled_in_and_a_missing_one_is_named() {
        let fill = |text| expanded_in_project(text, Path::new("/src/${app}"), Path::new("/home/me"));
        let text = "${workspaceFolder}${/}a ${workspaceFolderBasename} ${userHome} ${env:BELAY_UNSET:-none} ${open";
        assert_eq!(fill(text).unwrap(), "/src/${app}/a ${app} /home/me none ${open");
        assert_eq!(fill("${env:PATH}").unwrap(), std::env::var("PATH").unwrap());
        assert_eq!(fill("${input:belay-unset}").unwrap_err().to_string(), "it needs the variable BELAY_UNSET");
    }
}
