//! Mends sequences of Brahmic signs that look right and that no valid word has.

/// Two characters that were typed for a third. The Unicode Standard lists most of these, by script,
/// as sequences not to use. It lists अॅ too, but that is how most Marathi is typed.
const LOOKALIKES: &str = "अाआ अॆऄ अॉऑ अॊऒ अोओ अौऔ आॅऑ आॆऒ आेओ आैऔ एॅऍ एॆऎ एेऐ उुऊ ाॅॉ ाेो ाैौ \
    অাআ ঋৃৠ ਅਾਆ ਅੈਐ ਅੌਔ ੲਿਇ ੲੀਈ ੲੇਏ ੳੁਉ ੳੂਊ ੳੋਓ \
    અાઆ અૅઍ અેએ અૈઐ અૉઑ અોઓ અૌઔ આૅઑ આેઓ આૈઔ ાૅૉ ાેો ાૈૌ ଅାଆ ଏୗଐ ଓୗଔ அூஆ \
    ఒౕఓ ఒౌఔ ిౕీ ెౕే ొౕో ಒೌಔ ഇൗഈ ഉൗഊ എെഐ ഒാഓ ഒൗഔ െെൈ \
    අාආ අැඇ අෑඈ උෟඌ එ්ඒ එෙඓ ඔෟඖ ෘෘෲ ෙෙෛ เเแ ําำ ເເແ ໍາຳ";

/// `None` if there is nothing to mend.
pub fn mend(text: &str) -> Option<String> {
    // All of these scripts begin with this byte in UTF-8.
    if !text.as_bytes().contains(&0xe0) {
        return None;
    }
    let (mut out, mut chars) = (Vec::with_capacity(text.len() / 2), text.chars());
    while let Some(char) = chars.next() {
        match char {
            '|' if is_danda(&out, chars.as_str()) => out.push('।'),
            '\u{900}'..='\u{eff}' => push(&mut out, char, REORDERINGS),
            _ => out.push(char),
        }
    }
    (!text.chars().eq(out.iter().copied())).then(|| String::from_iter(out))
}

/// No syllable has more signs than this to put in order.
const REORDERINGS: usize = 12;

fn push(out: &mut Vec<char>, char: char, depth: usize) {
    let Some(&last) = out.last().filter(|last| depth > 0 && **last as u32 >> 7 == char as u32 >> 7)
    else {
        return out.push(char);
    };
    let replacement = match (lookalike(last, char), rank(last), rank(char)) {
        (Some(whole), ..) => [Some(whole), None],
        // A sign that is typed twice is drawn once.
        (_, Some(_), _) if last == char => return,
        (_, Some(before), Some(own)) if own < before => [Some(char), Some(last)],
        // Thai's tone mark goes before both halves of ำ.
        _ if last == '\u{e4d}' && ('\u{e48}'..='\u{e4b}').contains(&char) => {
            [Some(char), Some(last)]
        }
        _ => return out.push(char),
    };
    out.pop();
    replacement.into_iter().flatten().for_each(|char| push(out, char, depth - 1));
}

fn lookalike(first: char, second: char) -> Option<char> {
    static TABLE: std::sync::LazyLock<Vec<[char; 3]>> = std::sync::LazyLock::new(|| {
        let mut table =
            Vec::from_iter(LOOKALIKES.chars().filter(|char| *char != ' ')).as_chunks().0.to_vec();
        table.sort_unstable();
        table
    });
    let found =
        TABLE.binary_search_by_key(&[first, second], |[first, second, _]| [*first, *second]);
    found.ok().map(|at| TABLE[at][2])
}

/// Signs follow a letter in this order. The blocks from Devanagari to Malayalam are laid out alike.
fn rank(char: char) -> Option<u8> {
    match (char, char as u32 & 0x7f) {
        (..'\u{900}' | '\u{d80}'.., _) => None,
        (..'\u{d00}', 0x3c) => Some(0),
        (_, 0x3e..=0x4c) => Some(1),
        (_, 0x01 | 0x02) => Some(2),
        _ => None,
    }
}

/// A bar between spaces parts the items of a menu, unless it ends the line.
fn is_danda(before: &[char], after: &str) -> bool {
    let has_danda = |char: &char| matches!(char, '\u{900}'..='\u{963}' | '\u{980}'..='\u{a7f}' | '\u{b00}'..='\u{b7f}');
    let ends_line = after.is_empty() || after.starts_with('\n');
    match before {
        [.., last, ' '] => has_danda(last) && ends_line,
        [.., last] => has_danda(last) && (ends_line || after.starts_with(' ')),
        [] => false,
    }
}
