//! Belay's settings, `.mcp.json`, rules and addresses.

use std::path::Path;

use super::{HostPort, PathPattern, Rule, Settings, expanded, hooks, servers, unexpandable};
use crate::fuzz::{Target, texts};

pub const SETTINGS: Target = Target {
    seeds: &[
        b"mode = 'auto'\nmax_time = 1e9\nallow = ['edit_file(src/**)']\nafter_edit = { '*.rs' = 'fmt {file}' }\n\
          [mcp.a]\ncommand = ['a']\n[[hooks.PreToolUse]]\nmatcher = 'a.*'\ncommand = 'b'\n",
        b"[tools.a]\ndescription = 'a'\n[[tools.a.rules]]\nrequire = 'args.n < 3'\nmessage = 'b'\n",
        br#"{"mcpServers":{"a":{"command":"a","args":[1],"env":{"A":"${B:-c}"}},"b":{"url":"u","oauth":{"scopes":"a"}}}}"#,
        br#"{"PreToolUse":[{"matcher":"Edit|Write","hooks":[{"type":"command","command":"a","timeout":5,"if":"Bash(a)"}]}]}"#,
        b"connect(*.a.example:443)",
        b"read_file(./{a,b}/[c-d]*.pem)",
        b"[::ffff:192.0.2.1]:80",
    ],
    run: |input| {
        let [text] = texts(input);
        let _ = Settings::parse(&text, Path::new("config.toml"));
        let _ = servers::parse_shared(&text, Path::new(".mcp.json"));
        if let Ok(written) = serde_json::from_str(&text) {
            hooks::read(&written);
        }
        assert_eq!(expanded(&unexpandable(&text)).unwrap(), text);
        // A saved rule has to mean the same when it is read again.
        if let Ok(rule) = text.parse::<Rule>() {
            assert_eq!(rule.to_string().parse(), Ok(rule));
        }
        if let Ok(pattern) = text.parse::<PathPattern>() {
            pattern.matches(pattern.fixed_part());
        }
        if let Some(host) = HostPort::parse(&text, Some(80)) {
            let rule: Rule = format!("connect({host})").parse().unwrap();
            assert!(rule.connections().unwrap().covers(&host), "{host}");
        }
    },
};
