//! Writes TMX 1.4.

use std::io::Write;

use anyhow::Result;
use sangam_sdk::Lang;

use super::{Out, Row, Writer};

pub struct Tmx(Out);

impl Tmx {
    pub fn new(mut out: Out, source: Option<Lang>) -> Result<Self> {
        let (source, version) =
            (source.map_or("*all*".into(), |lang| lang.bcp47()), env!("CARGO_PKG_VERSION"));
        writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<tmx version=\"1.4\">")?;
        writeln!(
            out,
            "<header creationtool=\"Sangam\" creationtoolversion=\"{version}\" segtype=\"sentence\" \
             o-tmf=\"Sangam\" adminlang=\"en\" srclang=\"{source}\" datatype=\"plaintext\"/>\n<body>"
        )?;
        Ok(Self(out))
    }
}

impl Writer for Tmx {
    fn write(&mut self, row: &Row) -> Result<()> {
        let cells = row.cells();
        let (id, method, models, urls) = match row {
            Row::Pair(pair) => {
                let urls = vec![pair.src_url.as_ref(), pair.tgt_url.as_ref()];
                (pair.id.clone().unwrap_or_default(), pair.method.as_str(), &pair.models, urls)
            }
            Row::MultiWay(row) => {
                let urls = cells.iter().map(|(lang, ..)| row.urls.get(lang)?.as_ref()).collect();
                (row.id.to_string(), row.method, &row.models, urls)
            }
            Row::Documents(_) => unreachable!("`open` refuses them"),
        };
        let prop = |name, value: &str| format!("<prop type=\"x-{name}\">{}</prop>", escaped(value));
        let models: String = models.iter().map(|model| prop("model", model)).collect();
        let score = prop("score", &row.score().to_string());
        writeln!(
            self.0,
            "<tu tuid=\"{}\">{score}{}{models}",
            escaped(&id),
            prop("method", method)
        )?;
        for ((lang, text, _), url) in cells.iter().zip(urls).filter(|((.., is_text), _)| *is_text) {
            let (lang, url) = (lang.bcp47(), url.map(|url| prop("url", url)).unwrap_or_default());
            writeln!(self.0, "  <tuv xml:lang=\"{lang}\">{url}<seg>{}</seg></tuv>", escaped(text))?;
        }
        Ok(writeln!(self.0, "</tu>")?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        writeln!(self.0, "</body>\n</tmx>")?;
        Ok(self.0.flush()?)
    }
}

/// XML has no way to write most control characters, and reads a bare CR as LF.
fn escaped(text: &str) -> String {
    let is_barred =
        |char| matches!(char, ..' ' | '\u{fffe}' | '\u{ffff}') && !"\t\n\r".contains(char);
    quick_xml::escape::escape(text.replace(is_barred, " ")).replace('\r', "&#13;")
}
