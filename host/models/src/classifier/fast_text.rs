//! fastText models, such as GlotLID, OpenLID and IndicLID.

use std::io::Read;

use anyhow::{Result, ensure};
use fasttext::FastText;
use fasttext::args::{LossName, ModelName};

use super::{Classifier, Labels, best};
use crate::lid::fold;

pub const MAGIC: [u8; 4] = 793_712_314u32.to_le_bytes();

pub struct Model {
    model: FastText,
    labels: Vec<String>,
    /// Whether it learnt from lower-cased letters alone.
    folds: bool,
    /// For a quantised model with hierarchical softmax, like lid.176.ftz, whose tree the library
    /// ignores: the two children of each inner node. Those are numbered after the labels.
    tree: Option<Vec<[usize; 2]>>,
}

impl Model {
    pub fn read(mut input: impl Read) -> Result<Self> {
        let model = FastText::load(&mut input)?;
        ensure!(
            model.args().model == ModelName::Supervised,
            "it holds word vectors, and is no classifier"
        );
        let folds = model.get_vocab().0.iter().all(|word| {
            word == "</s>" || !word.contains(|char: char| char.is_ascii_uppercase() || char == '.')
        });
        let (labels, counts) = model.get_labels();
        let has_tree = model.is_quant() && model.args().loss == LossName::HierarchicalSoftmax;
        ensure!(
            !has_tree || model.quant_output().is_none(),
            "it has hierarchical softmax and was quantised with -qout; quantise it without"
        );
        let labels = labels.iter().map(|label| plain(label)).collect();
        Ok(Self { model, labels, folds, tree: has_tree.then(|| huffman(counts)) })
    }

    fn label(&self, text: &str, top: usize) -> Labels {
        let text =
            if self.folds { fold(text) } else { text.replace("</s>", " ").replace('\n', " ") };
        let Some(tree) = &self.tree else {
            // fastText counts the end of the line into the last word n-grams, and `predict` doesn't.
            let (mut words, mut labels) = (Vec::new(), Vec::new());
            self.model.dict().get_line_from_str(&(text + " </s>"), &mut words, &mut labels);
            let predictions = self.model.predict_on_words(&words, top, 0.0).into_iter();
            return predictions.map(|one| (plain(&one.label), one.prob.min(1.0))).collect();
        };
        let hidden = self.model.get_sentence_vector(&text);
        let mut shares = vec![1.0; self.labels.len() + tree.len()];
        for (inner, [left, right]) in tree.iter().enumerate().rev() {
            let weights = self.model.output_matrix().row(inner as i64);
            let nats: f32 = weights.iter().zip(&hidden).map(|(weight, value)| weight * value).sum();
            let own = shares[self.labels.len() + inner];
            (shares[*left], shares[*right]) =
                (own / (1.0 + nats.exp()), own / (1.0 + (-nats).exp()));
        }
        best(self.labels.iter().zip(shares), top)
    }
}

impl Classifier for Model {
    fn labels(&self) -> Vec<String> {
        self.labels.clone()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        Ok(texts.iter().map(|text| self.label(text, top)).collect())
    }
}

/// `counts` are the labels', largest first. Of two equal nodes fastText takes the inner one.
fn huffman(mut counts: Vec<i64>) -> Vec<[usize; 2]> {
    let leaves = counts.len();
    let (mut leaves_left, mut next_inner) = (leaves, leaves);
    let join = |_| {
        let children = [(); 2].map(|()| {
            if leaves_left > 0
                && counts.get(next_inner).is_none_or(|inner| counts[leaves_left - 1] < *inner)
            {
                leaves_left -= 1;
                leaves_left
            } else {
                next_inner += 1;
                next_inner - 1
            }
        });
        counts.push(counts[children[0]] + counts[children[1]]);
        children
    };
    (1..leaves).map(join).collect()
}

fn plain(label: &str) -> String {
    label.trim_start_matches("__label__").to_owned()
}
