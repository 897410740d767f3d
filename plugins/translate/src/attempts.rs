//! Has sentences translated, and tries again in other ways where that fails.

use std::collections::HashSet;

use sangam_sdk::host::{self, Decoding, Refusal, Request, Sampling};
use sangam_text::compare;

use crate::Translations;
use crate::checks::{self, Fault, quote};
use crate::layout::{self, is_hole};

const TOO_LONG: &str = "too_long";
/// Each half of a sentence that is cut for a fault has at least so many bytes.
const CLAUSE_BYTES: usize = 25;

#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    pub need: &'static str,
    pub decoding: Decoding,
    pub allowed: &'a [String],
}

/// What stands for kept text in the model's input: a made-up name, or else a number. Models copy
/// both more surely than brackets or signs.
#[derive(Clone, Copy)]
enum Style {
    Name,
    Number,
}

type Answers = Vec<Result<String, Fault>>;

impl Attempts<'_> {
    /// A faulty translation is made again with other codes and a wider or a new search, and then
    /// clause by clause.
    pub fn checked(&self, requests: Vec<Request>) -> Translations {
        once_each(requests, |requests| {
            let mut answers = self.check(requests, self.whole(requests, Style::Name));
            let Decoding { beams, sampling } = self.decoding;
            let decoding = match sampling {
                Some(own) => {
                    Decoding { beams, sampling: Some(Sampling { seed: !own.seed, ..own }) }
                }
                None => Decoding { beams: beams.max(4), sampling },
            };
            let again = Self { decoding, ..*self };
            let differs =
                |request: &Request| decoding != self.decoding || request.text.contains(is_hole);
            mend(
                requests,
                &mut answers,
                |request, _| differs(request),
                |failed| self.check(failed, again.whole(failed, Style::Number)),
            );
            again.mend_by_clause(requests, &mut answers);
            answers
        })
    }

    pub fn unchecked(&self, requests: Vec<Request>) -> Translations {
        once_each(requests, |requests| self.whole(requests, Style::Name))
    }

    /// A clause that fails is cut again.
    fn mend_by_clause(&self, requests: &[Request], answers: &mut Answers) {
        let clauses = |clauses: &[Request]| {
            let mut answers = self.check(clauses, self.whole(clauses, Style::Name));
            self.mend_by_clause(clauses, &mut answers);
            answers
        };
        let can_cut = |request: &Request, _: &Fault| clause_end(&request.text).is_some();
        mend(requests, answers, can_cut, |failed| in_halves(failed, clauses));
    }

    fn check(&self, requests: &[Request], answers: Answers) -> Answers {
        let check = |(request, answer): (&Request, Result<String, Fault>)| {
            answer.and_then(|text| {
                checks::sentence(&request.text, &text, self.allowed).map(|()| text)
            })
        };
        requests.iter().zip(answers).map(check).collect()
    }

    /// What is too long for the model goes in halves.
    fn whole(&self, requests: &[Request], style: Style) -> Answers {
        let codes = Vec::from_iter(requests.iter().map(|request| style.codes(&request.text)));
        let masked = Vec::from_iter(
            requests
                .iter()
                .zip(&codes)
                .map(|(request, codes)| Request { text: mask(&request.text, codes), ..*request }),
        );
        let answers = host::translate(self.need, &masked, &self.decoding);
        let answer =
            |((request, codes), answer): ((&Request, Vec<_>), Result<String, _>)| match answer {
                Ok(text) => {
                    unmask(&text, &codes).map(|text| rejoin(&request.text, text)).ok_or_else(|| {
                        Fault::new(
                            "lost_placeholder",
                            format!("{} became {}", quote(&request.text), quote(&text)),
                        )
                    })
                }
                Err(Refusal::TooLong) => Err(Fault::new(TOO_LONG, quote(&request.text))),
                Err(Refusal::Unfinished) => {
                    Err(Fault::new("loop", format!("{} found no end", quote(&request.text))))
                }
                Err(Refusal::Unsupported(why)) => Err(Fault::new("unsupported_language", why)),
                Err(Refusal::Declined(why)) => Err(Fault::new("declined", why)),
            };
        let mut answers = Vec::from_iter(requests.iter().zip(codes).zip(answers).map(answer));
        let is_long = |request: &Request, fault: &Fault| {
            fault.reason == TOO_LONG && request.text.len() > 2 * CLAUSE_BYTES
        };
        mend(requests, &mut answers, is_long, |long| {
            in_halves(long, |halves| self.whole(halves, style))
        });
        answers
    }
}

fn in_halves(requests: &[Request], translate: impl Fn(&[Request]) -> Answers) -> Answers {
    let halves = Vec::from_iter(requests.iter().flat_map(|request| {
        let text = &request.text;
        let middle = text.floor_char_boundary(text.len() / 2);
        let space = nearest_middle(text, |_, next| next.is_whitespace());
        let (first, second) = text.split_at(clause_end(text).or(space).unwrap_or(middle));
        [first, second].map(|half| Request { text: half.trim().to_owned(), ..*request })
    }));
    let answers = translate(&halves);
    let join = |(halves, answers): (&[Request], &[Result<String, Fault>])| {
        let (first, second) = (answers[0].clone()?, answers[1].clone()?);
        // A model ends whatever it is given with a full stop.
        let open = first.trim_end_matches(['.', '।', '۔']);
        let mark =
            halves[0].text.chars().last().filter(|mark| open != first && ",;:".contains(*mark));
        let space = if layout::is_unspaced(halves[0].target) { "" } else { " " };
        Ok(format!("{open}{}{space}{second}", String::from_iter(mark)))
    };
    halves.chunks(2).zip(answers.chunks(2)).map(join).collect()
}

fn once_each(
    mut requests: Vec<Request>,
    translate: impl Fn(&[Request]) -> Answers,
) -> Translations {
    let mut seen = HashSet::new();
    requests.retain(|request| seen.insert(request.clone()));
    let answers = if requests.is_empty() { Vec::new() } else { translate(&requests) };
    requests.into_iter().zip(answers).collect()
}

/// Gives the failed requests that are `worth` it to `retry`. The first fault stands if that fails too.
fn mend(
    requests: &[Request],
    answers: &mut Answers,
    worth: impl Fn(&Request, &Fault) -> bool,
    retry: impl FnOnce(&[Request]) -> Answers,
) {
    let failed = requests.iter().zip(answers).filter(|(request, answer)| {
        answer.as_ref().is_err_and(|fault| {
            !["unsupported_language", "declined"].contains(&fault.reason) && worth(request, fault)
        })
    });
    let (requests, answers): (Vec<_>, Vec<_>) =
        failed.map(|(request, answer)| (request.clone(), answer)).unzip();
    if !requests.is_empty() {
        for (answer, new) in answers.into_iter().zip(retry(&requests)) {
            if new.is_ok() || answer.as_ref().is_err_and(|fault| fault.reason == TOO_LONG) {
                *answer = new;
            }
        }
    }
}

fn clause_end(text: &str) -> Option<usize> {
    nearest_middle(text, |mark, next| {
        "，、；：".contains(mark) || (",;:،؛—–".contains(mark) && next.is_whitespace())
    })
}

/// The place between two such characters that is nearest to the middle, if it is not near an end.
fn nearest_middle(text: &str, is_cut: impl Fn(char, char) -> bool) -> Option<usize> {
    let places = text.chars().zip(text.char_indices().skip(1));
    let places = places.filter_map(|(before, (at, after))| is_cut(before, after).then_some(at));
    let margin = CLAUSE_BYTES.max(text.len() / 6);
    places
        .min_by_key(|at| at.abs_diff(text.len() / 2))
        .filter(|at| margin <= *at && at + margin <= text.len())
}

impl Style {
    /// For each hole of `text`, a code that the text itself doesn't have.
    fn codes(self, text: &str) -> Vec<(char, String)> {
        let all = (1..).map(|number| match self {
            Self::Name => format!("QZ{number}"),
            Self::Number => (7001 + 10 * number).to_string(),
        });
        let lower = text.to_ascii_lowercase();
        let free = all.filter(|code| !lower.contains(&code.to_ascii_lowercase()));
        text.chars().filter(|char| is_hole(*char)).zip(free).collect()
    }
}

fn mask(text: &str, codes: &[(char, String)]) -> String {
    let (mut masked, mut codes) = (String::new(), codes.iter());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        let Some((_, code)) = is_hole(char).then(|| codes.next()).flatten() else {
            masked.push(char);
            continue;
        };
        // A code must not run into its neighbours.
        let before =
            if masked.ends_with(|own: char| own.is_ascii_alphanumeric()) { " " } else { "" };
        let after = if chars.peek().is_some_and(char::is_ascii_digit) { " " } else { "" };
        masked.extend([before, code, after]);
    }
    masked
}

/// `None` unless each code is there once. Its letters may have changed case, and its digits script.
fn unmask(text: &str, codes: &[(char, String)]) -> Option<String> {
    let mut chars = Vec::from_iter(text.chars());
    let plain = |char: char| compare::digit(char).unwrap_or(char.to_ascii_uppercase());
    for (hole, code) in codes {
        let is_digit = |at: Option<usize>| {
            at.and_then(|at| chars.get(at)).is_some_and(|char| char.is_numeric())
        };
        let mut places = chars.windows(code.len()).enumerate().filter(|(at, window)| {
            window.iter().copied().map(plain).eq(code.chars())
                && !is_digit(Some(at + code.len()))
                && !(is_digit(Some(*at)) && is_digit(at.checked_sub(1)))
        });
        let (Some((at, _)), None) = (places.next(), places.next()) else { return None };
        chars.splice(at..at + code.len(), [*hole]);
    }
    let holes = chars.iter().filter(|char| is_hole(**char)).count();
    (holes == codes.len()).then(|| String::from_iter(chars))
}

/// Takes out the spaces that [`mask`] put beside the holes of `source`.
fn rejoin(source: &str, text: String) -> String {
    source.chars().zip(source.chars().skip(1)).fold(text, |text, (left, right)| {
        if left.is_ascii_alphanumeric() && is_hole(right) {
            text.replace(&format!(" {right}"), &right.to_string())
        } else if is_hole(left) && (is_hole(right) || right.is_ascii_digit()) {
            text.replace(&format!("{left} {right}"), &format!("{left}{right}"))
        } else {
            text
        }
    })
}
