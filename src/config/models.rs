//! Models as data: the built-in table, and the user's own.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use serde::Deserialize;

use super::quirks::Quirks;
use crate::protocol::Effort;

/// What is known of a model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    pub context_window: Option<NonZeroU64>,
    pub max_output: Option<NonZeroU64>,
    pub price: Option<Price>,
    pub images: Option<bool>,
    /// The levels that it has. Empty for a model that takes none.
    pub efforts: Option<Vec<Effort>>,
    pub quirks: Quirks,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Rate,
    pub output: Rate,
    pub cache_read: Option<Rate>,
    pub cache_write: Option<Rate>,
    /// For a tier: it prices the whole of a request whose prompt has more tokens than this.
    #[serde(default)]
    pub above: u64,
    #[serde(default)]
    pub tiers: Vec<Self>,
}

impl Price {
    pub fn for_prompt(&self, tokens: u64) -> &Self {
        self.tiers.iter().filter(|tier| tokens > tier.above).max_by_key(|tier| tier.above).unwrap_or(self)
    }
}

/// US dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (0.0..1e6)
            .contains(&rate)
            .then_some(Self(rate))
            .ok_or("expected a price of 0 or more, in dollars a million tokens")
    }
}

impl Facts {
    pub fn or(self, other: Self) -> Self {
        Self {
            context_window: self.context_window.or(other.context_window),
            max_output: self.max_output.or(other.max_output),
            price: self.price.or(other.price),
            images: self.images.or(other.images),
            efforts: self.efforts.or(other.efforts),
            quirks: self.quirks.or(other.quirks),
        }
    }

    pub fn bundled() -> &'static BTreeMap<String, Self> {
        static TABLE: LazyLock<BTreeMap<String, Facts>> =
            LazyLock::new(|| toml::from_str(include_str!("../../assets/models.toml")).unwrap_or_default());
        &TABLE
    }

    /// The model's own entry, however its host spells the name, and then its families, the narrowest first.
    pub fn bundled_for(model: &str) -> Self {
        let model = model.trim_start_matches("models/");
        let name = spelt_plainly(model);
        let own = Self::bundled().iter().find(|(entry, _)| is_same_model(&name, &spelt_plainly(entry)));
        let mut facts = own.map(|(_, facts)| facts.clone()).unwrap_or_default();
        // A reseller, which puts the maker before the name, has prices of its own.
        facts.price.take_if(|_| model.contains('/'));
        let mut families: Vec<_> =
            Self::bundled().iter().filter(|(entry, _)| is_in_family(&name, &spelt_plainly(entry))).collect();
        families.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.len()));
        families.into_iter().fold(facts, |facts, (_, family)| facts.or(family.clone()))
    }
}

fn spelt_plainly(name: &str) -> String {
    name.to_lowercase().replace(['.', '@'], "-")
}

/// Hosts put the maker or a region before a name, and a snapshot's date after it.
fn is_same_model(name: &str, entry: &str) -> bool {
    let Some((before, after)) = name.split_once(entry) else { return false };
    let is_date = after.starts_with("-20") && after.chars().all(|letter| letter.is_ascii_digit() || letter == '-');
    let is_maker = ["/", "anthropic-", "openai-"].iter().any(|end| before.ends_with(end));
    (before.is_empty() || is_maker) && (after.is_empty() || is_date)
}

/// A family is written `START*` or `*PART*`.
fn is_in_family(name: &str, entry: &str) -> bool {
    let Some(start) = entry.strip_suffix('*') else { return false };
    start.strip_prefix('*').map_or(name.starts_with(start), |part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_parses_and_each_tier_costs_more() {
        let table: BTreeMap<String, Facts> = toml::from_str(include_str!("../../assets/models.toml")).unwrap();
        for (name, price) in table.iter().filter_map(|(name, facts)| Some((name, facts.price.as_ref()?))) {
            assert!(price.tiers.iter().all(|tier| tier.above > 0 && tier.input.0 > price.input.0), "{name}");
        }
    }

    #[test]
    fn a_model_is_known_under_its_hosts_spellings() {
        let own = Facts::bundled_for("claude-haiku-4-5");
        assert!(own.price.is_some());
        for name in ["claude-haiku-4-5-20251001", "claude-haiku-4-5@20251001", "us.anthropic.claude-haiku-4-5"] {
            assert_eq!(Facts::bundled_for(name), own, "{name}");
        }
        assert_eq!(Facts::bundled_for("anthropic/claude-haiku-4.5"), Facts { price: None, ..own });
        assert_eq!(Facts::bundled_for("gpt-6.2-sol-mini").price, None);
    }

    #[test]
    fn a_family_fills_in_what_an_entry_leaves_open() {
        for name in ["deepseek-v4-pro", "deepseek-ai/DeepSeek-V4-Pro", "moonshotai/Kimi-K3", "mimo-v2.6-pro"] {
            assert_eq!(Facts::bundled_for(name).quirks.needs_reasoning_content, Some(true), "{name}");
        }
        assert_eq!(Facts::bundled_for("some-model"), Facts::default());
    }
}
