//! Writing a ticket in the many ways that people do. It shares no code with the reader.

use proptest::prelude::{Strategy, any, prop};

/// One key of the front matter, with what it holds.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) content: Content,
}

impl Entry {
    pub(super) fn new(key: &str, content: Content) -> Self {
        Self { key: key.to_owned(), content }
    }
}

/// What a key holds.
#[derive(Clone, Debug)]
pub(super) enum Content {
    /// People type this without quotes, whatever YAML would make of it.
    Title(String),
    /// Names such as `#12`, which people also leave unquoted.
    Issues(Vec<String>),
    Paths(Vec<String>),
    Texts(Vec<String>),
    /// Each is a program and its arguments.
    Commands(Vec<Vec<String>>),
}

/// An item of a list, once the writer has chosen its form.
#[derive(Clone)]
enum Item {
    Text(String),
    Words(Vec<String>),
}

/// Writes the parts of a ticket, with a style that its `choices` decide.
#[derive(Clone, Debug)]
pub(super) struct Writer {
    pub(super) is_toml: bool,
    /// Each is used once. A 0 picks the plainest form, so a failure shrinks to plain text.
    choices: Vec<u8>,
}

/// Makes up a writer with any style.
pub(super) fn any_writer() -> impl Strategy<Value = Writer> {
    (any::<bool>(), prop::collection::vec(any::<u8>(), 200))
        .prop_map(|(is_toml, choices)| Writer { is_toml, choices })
}

impl Writer {
    /// Picks a number below `count`.
    pub(super) fn choose(&mut self, count: usize) -> usize {
        usize::from(self.choices.pop().unwrap_or(0)) % count
    }

    /// Picks one of `options`.
    pub(super) fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.choose(options.len())]
    }

    /// Returns the line that opens the front matter.
    pub(super) fn fence(&self) -> &'static str {
        if self.is_toml { "+++" } else { "---" }
    }

    /// Turns `text` into what an editor saves, which may have a BOM and CRLF.
    pub(super) fn save(&mut self, text: &str) -> String {
        let bom = self.pick(&["", "\u{feff}"]);
        let line_end = self.pick(&["\n", "\r\n"]);
        format!("{bom}{}", text.replace('\n', line_end))
    }

    /// Writes what may come before a ticket: blank lines, and a template's comments.
    pub(super) fn preamble(&mut self) -> &'static str {
        self.pick(&[
            "",
            "\n\n",
            "<!-- Thanks! -->\n",
            "<!--\ncheck: none\n---\n-->\n\n<!-- b -->\n",
        ])
    }

    /// Writes `title` as the first line of the body.
    pub(super) fn heading(&mut self, title: &str) -> String {
        let forms = ["# @", "@", "## @ ##", "**@**", "@\n=====", "@\n-----", "#   @  "];
        self.pick(&forms).replace('@', title) + "\n"
    }

    /// Writes `paragraph` on one line, or on several.
    pub(super) fn paragraph(&mut self, paragraph: &str) -> String {
        paragraph.replace(". ", self.pick(&[". ", ".\n"])) + "\n"
    }

    /// Writes `entries` between two fences.
    pub(super) fn front_matter(&mut self, entries: &[Entry]) -> String {
        let opening = self.fence();
        let closing = if self.is_toml { "+++" } else { self.pick(&["---", "..."]) };
        let space = self.pick(&["", "  "]);
        format!("{opening}{space}\n{}{closing}{space}\n", self.entries(entries))
    }

    /// Writes `entries` in any order, with comments and blank lines between them.
    pub(super) fn entries(&mut self, entries: &[Entry]) -> String {
        let mut entries = entries.to_vec();
        let mut text = String::new();
        while !entries.is_empty() {
            let entry = entries.remove(self.choose(entries.len()));
            text += self.pick(&["", "", "\n", "# A comment\n", "# tests: old.js\n\n"]);
            text += &self.entry(&entry);
        }
        text
    }

    /// Writes one entry, with its line end.
    pub(super) fn entry(&mut self, Entry { key, content }: &Entry) -> String {
        if self.is_toml {
            let equals = self.pick(&[" = ", "="]);
            format!("{key}{equals}{}{}\n", self.toml_value(content), self.comment())
        } else {
            format!("{key}:{}\n", self.yaml_value(content))
        }
    }

    fn comment(&mut self) -> &'static str {
        self.pick(&["", "", " # why"])
    }

    /// Chooses a form for each item of a list, and may repeat the first.
    fn items(&mut self, content: &Content) -> Vec<Item> {
        let mut items: Vec<_> = match content {
            Content::Title(title) => return vec![Item::Text(title.clone())],
            Content::Issues(texts) | Content::Texts(texts) => {
                texts.iter().cloned().map(Item::Text).collect()
            }
            Content::Paths(paths) => paths.iter().map(|path| self.path(path)).collect(),
            Content::Commands(commands) => {
                commands.iter().map(|words| self.command(words)).collect()
            }
        };
        if !items.is_empty() && self.choose(5) == 4 {
            items.push(items[0].clone());
        }
        items
    }

    fn path(&mut self, path: &str) -> Item {
        let start = self.pick(&["", "", "./"]);
        let slash = self.pick(&["/", "/", "//", "/./"]);
        Item::Text(format!("{start}{}", path.replace('/', slash)))
    }

    /// A command as a list of its words, or as a line for a shell.
    fn command(&mut self, words: &[String]) -> Item {
        if self.choose(2) == 1 {
            return Item::Words(words.to_vec());
        }
        let for_a_shell = |word: &String| {
            if word.contains([' ', '\'']) { format!("\"{word}\"") } else { word.clone() }
        };
        Item::Text(words.iter().map(for_a_shell).collect::<Vec<_>>().join(" "))
    }

    fn toml_value(&mut self, content: &Content) -> String {
        let items = self.items(content);
        if let [Item::Text(text)] = &items[..]
            && (matches!(content, Content::Title(_)) || self.choose(2) == 0)
        {
            return self.string(text);
        }
        if self.choose(2) == 0 {
            return self.inline_list(&items);
        }
        let mut text = "[\n".to_owned();
        for item in &items {
            text += &format!("  {},{}\n", self.item(item), self.comment());
        }
        text + "]"
    }

    /// All that follows a key's colon.
    fn yaml_value(&mut self, content: &Content) -> String {
        match content {
            Content::Title(title) => self.yaml_title(title),
            Content::Issues(issues) => self.yaml_issues(issues),
            _ => {
                let items = self.items(content);
                self.yaml_list(&items)
            }
        }
    }

    fn yaml_title(&mut self, title: &str) -> String {
        match self.choose(4) {
            0 => format!(" {title}"),
            1 => format!(" {}{}", self.quoted(title), self.comment()),
            2 => format!(" {}", title.replacen(' ', "\n  ", 1)),
            _ => format!(" {}\n  {title}", self.pick(&[">", ">-", "|"])),
        }
    }

    fn yaml_issues(&mut self, issues: &[String]) -> String {
        let mut names = Vec::new();
        for issue in issues {
            names.push(if self.choose(2) == 0 { issue.clone() } else { self.quoted(issue) });
        }
        match self.choose(4) {
            0 => format!(" {}", names.join(", ")),
            1 => format!(" [{}]", names.join(", ")),
            2 => names.iter().map(|name| format!("\n- {name}")).collect(),
            _ => names.iter().map(|name| format!("\n  - {name}")).collect(),
        }
    }

    fn yaml_list(&mut self, items: &[Item]) -> String {
        match (self.choose(3), items) {
            (0, [Item::Text(text)]) => format!(" {}{}", self.string(text), self.comment()),
            (0 | 1, _) => format!(" {}{}", self.inline_list(items), self.comment()),
            _ => {
                let indent = self.pick(&["  ", "", "    "]);
                let mut text = self.comment().to_owned();
                for item in items {
                    text += self.pick(&["\n", "\n", "\n\n", "\n# A comment\n"]);
                    text += &format!("{indent}- {}{}", self.item(item), self.comment());
                }
                text
            }
        }
    }

    /// A list in square brackets, which both languages have.
    fn inline_list(&mut self, items: &[Item]) -> String {
        let separator = self.pick(&[", ", ",", " , "]);
        let items: Vec<_> = items.iter().map(|item| self.item(item)).collect();
        format!("[{}]", items.join(separator))
    }

    fn item(&mut self, item: &Item) -> String {
        match item {
            Item::Text(text) => self.string(text),
            Item::Words(words) => {
                let words: Vec<_> = words.iter().cloned().map(Item::Text).collect();
                self.inline_list(&words)
            }
        }
    }

    /// `text` in quotes, or without them where YAML allows that.
    fn string(&mut self, text: &str) -> String {
        let needs_quotes = self.is_toml || text.starts_with('*') || text.contains(" #");
        if needs_quotes || self.choose(2) == 1 { self.quoted(text) } else { text.to_owned() }
    }

    fn quoted(&mut self, text: &str) -> String {
        // TOML has no way to put a single quote between single quotes.
        let needs_double_quotes = self.is_toml && text.contains('\'');
        if needs_double_quotes || self.choose(2) == 0 {
            format!("\"{}\"", text.replace('"', "\\\""))
        } else {
            format!("'{}'", text.replace('\'', "''"))
        }
    }
}
