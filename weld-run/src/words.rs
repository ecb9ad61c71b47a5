//! The words of programs and of messages.

pub fn of(code: &str) -> impl Iterator<Item = &str> {
    code.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// The end of a message about a name that is not among the others.
pub fn suggestion(name: &str, known: &[String]) -> String {
    let nearest = weld::suggestion(name, known.iter().map(String::as_str));
    nearest.unwrap_or_else(|| format!("it has {}", listed(known)))
}

/// The start of `text`, fit for one line of a message.
pub fn shortened(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(LONGEST).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn listed(names: &[String]) -> String {
    const MOST: usize = 20;
    let shown: Vec<_> =
        names.iter().take(MOST).map(|name| format!("`{}`", shortened(name))).collect();
    match names.len() {
        0 => "none".into(),
        1..=MOST => shown.join(", "),
        count => format!("{} and {} more", shown.join(", "), count - MOST),
    }
}
