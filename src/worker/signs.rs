//! The words by which a CLI or its service says that it turned a call down.
//!
//! Each is a whole phrase. A single word, such as `quota`, is as likely to be in a file's name.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::protocol::FaultKind;

/// A notice is a line or two. Anything longer is a model's own reply.
const LONGEST_NOTICE: usize = 500;

static SIGNS: LazyLock<[(FaultKind, Regex); 5]> = LazyLock::new(|| {
    [
        (
            FaultKind::NoCredit,
            "out of credits|credit balance is too low|insufficient (credits|balance)|hit your spend cap",
        ),
        (
            FaultKind::UsageLimit,
            "(usage|rate|spend|weekly|hour)[ _]limit[ _]((is|was|has been) )?(reached|exceeded)\
             |(hit|reached|exceeded|exhausted) your [^.]{0,40}(limit|quota|capacity)\
             |too many requests|quota (is )?(exceeded|exhausted)|insufficient_quota\
             |rate_limit_error|resource_exhausted|out of (extra )?usage",
        ),
        (
            FaultKind::ModelRefused,
            "model is not supported|issue with the selected model|model[ _]not[ _]found\
             |model .{1,80} does not exist|to use codex with your chatgpt plan\
             |free tier can only be used",
        ),
        (FaultKind::AtCapacity, "is at capacity|capacity (is )?unavailable|overloaded_error"),
        (
            FaultKind::NotLoggedIn,
            "not logged in|(^|error: |401:? )unauthorized|invalid api key|run /login\
             |(log|sign) in again|authentication required",
        ),
    ]
    .map(|(kind, phrases)| (kind, pattern(&format!(r"\b({phrases})\b"))))
});

/// How a notice starts that a CLI prints as if it were the reply.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^(you['’]ve (hit|reached) your [^.·∙|\n]*limit\
         |(you['’]re|you are|your workspace is) out of (extra usage|usage|credits)\
         |(usage|claude usage|claude ai usage|5-hour|weekly) limit reached) *([.·∙|\n]|$)",
    )
});

/// A service's words for a request that it will never take, however often it is sent.
static BAD_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"prompt is too long|context[ _](window|length)|invalid_request_error|bad request|(error|status|code)\W{1,3}(400|404|413|422)\b",
    )
});

fn pattern(text: &str) -> Regex {
    let pattern = RegexBuilder::new(text).case_insensitive(true).build();
    pattern.expect("the pattern is a tested constant")
}

/// The kind of fault that `words` name, if they hold one of the known phrases.
pub(super) fn kind_of(words: &str) -> Option<FaultKind> {
    SIGNS.iter().find(|(_, sign)| sign.is_match(words)).map(|(kind, _)| *kind)
}

/// Whether a reply is nothing but a CLI's notice, as against a model's words about such limits.
pub(super) fn is_limit_notice(reply: &str) -> bool {
    reply.len() <= LONGEST_NOTICE && NOTICE.is_match(reply.trim())
}

/// Whether a service has refused a conversation itself, as too long or as broken.
pub(super) fn refuses_the_conversation(words: &str) -> bool {
    BAD_REQUEST.is_match(words)
}
