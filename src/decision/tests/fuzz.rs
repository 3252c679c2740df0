//! Mutants of good replies.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{NATIVE, OPENAI, decode, endpoint};
use crate::config::Provider;
use crate::decision::denial::Denial;
use crate::protocol::Answer;

const SCRAPS: [&str; 20] = [
    "",
    "0",
    "1",
    "-0",
    "-",
    "e9",
    "0.01",
    "1e-400",
    "null",
    "true",
    "[]",
    "{}",
    ",",
    "\"",
    "\\ud800",
    "\"a\"",
    "\"b\":0,",
    "\"error\":1,",
    "THEIRS",
    "\"THEIRS \"",
];

/// Replaces tokens of a good reply, so that most mutants get past the JSON parser's first byte.
fn mutant(good: &str, edits: &[(prop::sample::Index, usize, bool)]) -> String {
    let mut tokens: Vec<_> = good.split_inclusive([':', ',', '{', '[']).map(String::from).collect();
    for (place, scrap, replaces) in edits {
        let token = place.get_mut(&mut tokens);
        let end = if *replaces { token.trim_end_matches([':', ',', '}', ']']).len() } else { 0 };
        token.replace_range(..end, SCRAPS[*scrap]);
    }
    tokens.concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// `PROPTEST_CASES` turns this into a longer fuzz.
    #[test]
    fn a_mutated_reply_is_sound_or_rejected_and_never_quoted(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..SCRAPS.len(), any::<bool>()), 1..4),
        status in 200_u16..600,
        rounding: bool,
    ) {
        let wrapped = format!(r#"{{"result":{NATIVE},"success":true}}"#);
        let forms =
            [(Provider::Vercel, NATIVE), (Provider::OpenAi, OPENAI), (Provider::Cloudflare, &wrapped)];
        for (provider, good) in forms {
            let body = mutant(good, &edits);
            if let Some(denial) = Denial::of(status, Some(body.as_bytes())) {
                let failure = denial.explain(&endpoint(provider, false), status, Some(Duration::MAX));
                prop_assert!(!failure.message.contains("THEIRS"));
            }
            let reply = match decode(provider, rounding, &body) {
                Ok(reply) => reply,
                Err(failure) => {
                    prop_assert!(!json!(failure).to_string().contains("THEIRS"));
                    continue;
                }
            };
            let kept = json!([reply.answers, reply.raw_answers]).to_string();
            prop_assert!(!kept.contains("THEIRS") && !kept.contains(":-"), "{kept}");
            let Answer::Choice { choice, probabilities, .. } = &reply.answers["next"] else {
                panic!("{body}")
            };
            prop_assert!((probabilities.values().sum::<f64>() - 1.0).abs() < 0.016, "{body}");
            prop_assert!(probabilities.values().all(|share| *share < probabilities[choice] + 0.011));
        }
    }
}
