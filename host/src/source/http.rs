//! Reads the text of a recorded HTTP response.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

use super::{MAX_RECORD_BYTES, Unreadable};

pub enum Content {
    Html(String),
    Text(String),
}

/// With the way in which its header opts out of text mining, if it does.
pub fn response(message: &[u8]) -> Result<(Content, Option<&'static str>), Unreadable> {
    static BLANK_LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\r?\n\r?\n").expect("valid"));
    let blank = BLANK_LINE
        .find(message)
        .ok_or_else(|| Unreadable::new("invalid_http", "the response has no body", b""))?;
    let head = String::from_utf8_lossy(&message[..blank.start()]);
    let status = head.split_whitespace().nth(1).unwrap_or_default();
    if !["200", "203"].contains(&status) {
        return Err(Unreadable::new("http_status", head.lines().next().unwrap_or_default(), b""));
    }
    let content_type = field(&head, "Content-Type");
    is_html(content_type, b"")?;

    // Some crawlers store the decoded body under the original header.
    let mut body = Cow::from(&message[blank.end()..]);
    if field(&head, "Transfer-Encoding")
        .is_some_and(|coding| coding.eq_ignore_ascii_case("chunked"))
    {
        body = unchunk(&body).map_or(body, Cow::from);
    }
    if let Some(coding) =
        field(&head, "Content-Encoding").filter(|_| !body.trim_ascii_start().starts_with(b"<"))
    {
        body = decompress(&coding.to_ascii_lowercase(), &body)?.into();
    }
    let mut fields = head.lines().filter_map(|line| line.split_once(':'));
    let opt_out =
        fields.find_map(|(name, value)| sangam_text::opt_out(&name.to_ascii_lowercase(), value));
    Ok((content(content_type, &body)?, opt_out))
}

pub fn content(content_type: Option<&str>, body: &[u8]) -> Result<Content, Unreadable> {
    let html = is_html(content_type, body)?;
    let text = decode(content_type, body, html);
    Ok(if html { Content::Html(text) } else { Content::Text(text) })
}

/// By the byte-order mark, else the header's charset, else the page's own, else as UTF-8.
pub fn decode(content_type: Option<&str>, body: &[u8], html: bool) -> String {
    static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)(?:^[a-z/+]+\s*;|<meta|<\?xml)[^>]*?(?:charset|encoding)\s*=\s*["']?([\w:.-]+)"#).expect("valid")
    });
    let named = |bytes: &[u8]| Encoding::for_label(CHARSET.captures(bytes)?.get(1)?.as_bytes());
    let own =
        || named(&body[..body.len().min(4096)]).filter(|_| html).map(Encoding::output_encoding);
    let encoding =
        content_type.and_then(|header| named(header.as_bytes())).or_else(own).unwrap_or(UTF_8);
    encoding.decode(body).0.into_owned()
}

/// The value of a `Name: value` line.
pub fn field<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let fields = head.lines().filter_map(|line| line.split_once(':'));
    fields
        .into_iter()
        .find(|(own, _)| own.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}

fn is_html(content_type: Option<&str>, body: &[u8]) -> Result<bool, Unreadable> {
    let Some(content_type) = content_type else {
        return Ok(body.trim_ascii_start().starts_with(b"<"));
    };
    match content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "text/html" | "application/xhtml+xml" => Ok(true),
        "text/plain" => Ok(false),
        other => Err(Unreadable::new("not_text", other, b"")),
    }
}

/// `None` if `body` is not in chunks. A crawler may have cut the last one short.
fn unchunk(mut body: &[u8]) -> Option<Vec<u8>> {
    let mut joined = Vec::new();
    while let Ok(httparse::Status::Complete((start, size @ 1..))) = httparse::parse_chunk_size(body)
    {
        let (chunk, rest) = body[start..].split_at((size as usize).min(body.len() - start));
        joined.extend(chunk);
        body = rest.trim_prefix(b"\r\n");
    }
    (!joined.is_empty()).then_some(joined)
}

fn decompress(coding: &str, body: &[u8]) -> Result<Vec<u8>, Unreadable> {
    let invalid = |error| {
        Unreadable::new("invalid_http", format!("its {coding} body can't be read: {error}"), b"")
    };
    let reader: Box<dyn Read> = match coding {
        "gzip" | "x-gzip" => Box::new(flate2::bufread::GzDecoder::new(body)),
        "deflate" if body.first().is_some_and(|byte| byte & 0x0f == 8) => {
            Box::new(flate2::bufread::ZlibDecoder::new(body))
        }
        "deflate" => Box::new(flate2::bufread::DeflateDecoder::new(body)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(body, 4096)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(body).map_err(invalid)?),
        // Browsers ignore a coding that they don't know, so servers send "none" and "utf-8".
        _ => Box::new(body),
    };
    let mut plain = Vec::new();
    reader.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut plain).map_err(invalid)?;
    if plain.len() > MAX_RECORD_BYTES { Err(Unreadable::too_large(b"")) } else { Ok(plain) }
}
