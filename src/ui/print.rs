//! Sections as static text.

use std::io::{self, Write};

use super::wording::{heading, margin};
use crate::protocol::Section;
use crate::text::safe;

/// Writes each heading with its lines indented, and a blank line between sections.
pub(crate) fn print_sections(mut writer: impl Write, sections: &[Section]) -> io::Result<()> {
    writer.write_all(sections_text(sections).as_bytes())
}

pub(super) fn sections_text(sections: &[Section]) -> String {
    sections.iter().map(section_text).collect::<Vec<_>>().join("\n")
}

fn section_text(section: &Section) -> String {
    let mut text = heading(section).map(|heading| heading + "\n").unwrap_or_default();
    for line in section.lines.iter().flat_map(|line| line.split('\n')) {
        text += format!("{}{}", margin(section), safe(line)).trim_end();
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Tone;

    #[test]
    fn outside_text_cannot_pose_as_a_heading_or_move_the_cursor() {
        let sections = [
            Section::new("Flags", Tone::Warning, ["a\nWill run"]),
            Section::quote("It said", "\x1b[2Jhi"),
            Section::new("", Tone::Plain, ["Done."]),
        ];
        assert_eq!(
            sections_text(&sections),
            "! Flags\n  a\n  Will run\n\nIt said\n  │ ^[[2Jhi\n\nDone.\n"
        );
    }
}
