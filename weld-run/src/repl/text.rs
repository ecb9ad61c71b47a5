//! What the REPL must know of a line before the compiler sees it.

/// The parts of a text outside its strings and comments.
pub fn code_of(text: &str) -> String {
    let (mut code, mut characters) = (String::new(), text.chars());
    while let Some(next) = characters.next() {
        match next {
            '#' => _ = characters.find(|&it| it == '\n'),
            '"' => {
                while characters.find(|it| "\"\\".contains(*it)) == Some('\\') {
                    characters.next();
                }
                code.push('0');
            }
            _ => code.push(next),
        }
    }
    code
}

/// Whether more lines belong to it.
pub fn is_open(text: &str) -> bool {
    let code = code_of(text);
    let count = |marks: [char; 3]| code.matches(marks).count();
    count(['(', '[', '{']) > count([')', ']', '}']) || code.trim_end().ends_with('=')
}
