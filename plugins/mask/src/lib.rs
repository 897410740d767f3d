//! The `mask` plugin.

mod find;

use std::ops::Range;

use sangam_sdk::prelude::*;
use serde_json::Value;

/// Replaces e-mail addresses, IP addresses and phone numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mask {
    /// What stands in for an e-mail address.
    email: String,
    /// For an IP address.
    ip: String,
    /// For a phone number.
    phone: String,
}

impl Default for Mask {
    fn default() -> Self {
        Self { email: "[EMAIL]".into(), ip: "[IP]".into(), phone: "[PHONE]".into() }
    }
}

impl Plugin for Mask {
    type Input = Record;
    type Output = Record;

    fn process(&self, mut record: Record) -> Result<Outcome<Record>> {
        let mut changed = sangam_text::rewrite(&mut record, |text, _| self.mask(text));
        for (_, value) in record.other_mut().iter_mut().filter(|(key, _)| *key != "hreflang") {
            self.mask_all(value, &mut changed);
        }
        Ok(if changed { Outcome::emit(record) } else { Outcome::Keep })
    }
}

impl Mask {
    fn mask_all(&self, value: &mut Value, changed: &mut bool) {
        match value {
            Value::String(text) => {
                let masked = self.mask(text);
                *changed |= masked != *text;
                *text = masked;
            }
            Value::Array(all) => all.iter_mut().for_each(|value| self.mask_all(value, changed)),
            Value::Object(all) => all.values_mut().for_each(|value| self.mask_all(value, changed)),
            _ => {}
        }
    }

    fn mask(&self, text: &str) -> String {
        let text = replace(text, find::emails(text), &self.email);
        let text = replace(&text, find::ips(&text), &self.ip);
        replace(&text, find::phones(&text), &self.phone)
    }
}

fn replace(text: &str, found: impl Iterator<Item = Range<usize>>, mask: &str) -> String {
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for range in found {
        out.extend([&text[done..range.start.max(done)], mask]);
        done = range.end.max(done);
    }
    out + &text[done..]
}

export!(Mask);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contact_details_are_masked_in_any_script() {
        for (text, expected) in [
            (
                "030/12345678, ０９０－１２３４－５６７８, 212–555–0123, 91 98765 43210",
                "[PHONE], [PHONE], [PHONE], [PHONE]",
            ),
            (
                "Tel.: 2345 6789, फोन 2345678, a@b.example으로",
                "Tel.: [PHONE], फोन [PHONE], [EMAIL]으로",
            ),
            (
                "Write to <a.b+c@mail.example.co.in>, or x_y@a.example.",
                "Write to <[EMAIL]>, or [EMAIL].",
            ),
            (
                "请发到li@a.example谢谢 संपर्क@डाक.भारत josé@a.example",
                "请发到[EMAIL]谢谢 [EMAIL] [EMAIL]",
            ),
            (
                "From 203.0.113.7:80, 8.8.8.8 and 2001:db8::ff00:42:8329.",
                "From [IP]:80, [IP] and [IP].",
            ),
            (
                "Call +91 98765 43210 or (555) 010-4477, 555.010.4477.",
                "Call [PHONE] or [PHONE], [PHONE].",
            ),
            ("फ़ोन ९८७६५४३२१०, 011-2345 6789; ٠١٠١٢٣٤٥٦٧٨", "फ़ोन [PHONE], [PHONE]; [PHONE]"),
            (
                "电话13800138000。 +44 (0)20 7946 0958 01 23 45 67 89",
                "电话[PHONE]。 [PHONE] [PHONE]",
            ),
            (
                "Ph.9876543210/9876543211 1-800-555-0199 98765 43210 98765 43211",
                "Ph.[PHONE]/[PHONE] [PHONE] [PHONE] [PHONE]",
            ),
        ] {
            assert_eq!(Mask::default().mask(text), expected);
        }
    }

    #[test]
    fn other_keys_are_masked_too() {
        let record = |mail| {
            Record::from_json(
                sangam_sdk::Kind::Document,
                &json!({"text": "", "notes": [{"by": mail}]}).to_string(),
            )
            .unwrap()
        };
        assert_eq!(
            Mask::default().process(record("a@b.example")).unwrap(),
            Outcome::emit(record("[EMAIL]"))
        );
    }

    #[test]
    fn other_numbers_stay() {
        for text in [
            "+1 250 000 000, +12.345.678, +28.613939, 7500000000, icon@2x.png, 01/06/2024 10",
            "Rs. 2,45,000 and Rs 9876543210, 1 400 000 000 people, 100.200.300.400, +12.5%",
            "2024-06-01 10:30:00, 01.06.2024 10.30, 01-06-2024 12, 1990-2000 2010, 1780300800",
            "ISBN 978-3-16-148410-0, ISBN 0-306-40615-2, 0.1234567890, pi is 3.1415926535",
            "6.2.1.3. Options\nversion 1.2.3.4 and v10.0.0.1, std::fs, a::b, @name, me@home, a@1.5",
            "0 1 2 3 4 5 6 7 8 9, https://a.example/9876543210, 100 200 3000",
        ] {
            assert_eq!(Mask::default().mask(text), text);
        }
    }

    #[test]
    fn any_text_can_be_masked() {
        let parts =
            ["1", "0", "९", "555", ".", "-", " ", "(", ")", "+", "@", ":", "a", "川", "é", "\n"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..40)).map(|_| rng.choice(parts).unwrap()).collect();
            assert_eq!(
                Mask::default().mask(&text).matches('\n').count(),
                text.matches('\n').count()
            );
        }
    }
}
