//! The workflows that come with the binary. They are ordinary files, which no rule knows by name.

/// The name of the workflow that `deliver` runs.
pub(crate) const DELIVERY: &str = "feature-delivery";

/// The name of the workflow that `run --worktree` runs.
pub(crate) const ONE_BUILDER: &str = "one-builder";

/// Each built-in workflow's name, with the text of its file.
pub(crate) const ALL: [(&str, &str); 5] = [
    (DELIVERY, include_str!("../../flows/feature-delivery.toml")),
    ("supervised-delivery", include_str!("../../flows/supervised-delivery.toml")),
    ("staged-team", include_str!("../../flows/staged-team.toml")),
    ("command-kickback", include_str!("../../flows/command-kickback.toml")),
    (ONE_BUILDER, include_str!("../../flows/one-builder.toml")),
];

/// Returns the file of the built-in workflow `name`, if there is one.
pub(crate) fn text(name: &str) -> Option<&'static str> {
    ALL.into_iter().find(|(known, _)| *known == name).map(|(_, text)| text)
}
