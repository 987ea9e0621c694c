//! A server's schema for a tool, and a model's arguments for it.

use super::schema::mended;
use crate::fuzz::{Target, texts};
use crate::protocol::ToolSpec;
use crate::{provider, tools};

pub const SCHEMAS: Target = Target {
    seeds: &[
        b"{\"properties\":{\"a\":{\"type\":\"integer\",\"nullable\":true,\"minimum\":1,\"exclusiveMinimum\":true},\
          \"b c\":{\"type\":\"array\",\"items\":[{\"enum\":[1]}],\"required\":true}}}\x1e{\"a\":\"5\",\"b c\":\"[1]\"}",
        b"{\"allOf\":[{\"$ref\":\"#/$defs/a\"}],\"$defs\":{\"a\":{\"required\":[\"a\"],\"properties\":\
          {\"a\":{\"anyOf\":[{\"$ref\":\"#\"},{\"type\":[\"string\"],\"pattern\":\"^a\"}]}}}}}\x1e{\"a\":{\"a\":null}}",
    ],
    run: |input| {
        let [schema, arguments] = texts(input);
        let Ok(schema) = serde_json::from_str(&schema) else { return };
        let tool = ToolSpec { name: "tool".into(), description: String::new(), schema: mended(schema) };
        provider::fuzz::send_schema(&tool);
        if let Ok(validator) = tools::compile_schema(&tool.schema)
            && let Ok((arguments, _)) = tools::validate(&tool, &validator, &arguments)
        {
            assert!(validator.is_valid(&arguments));
        }
    },
};
