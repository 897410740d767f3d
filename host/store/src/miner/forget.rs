//! Takes what is forgotten out of the miner's state, a few pages in each turn.

use anyhow::Result;
use sangam_mining::{Batch, GIVEN, Id, PAGE, is_from};

use super::{Added, Embed, Miner, RECORDS};
use crate::lease::exclusively;
use crate::{Forget, Wrapped};

const RECORDS_PER_TURN: usize = 50;

impl Miner {
    /// Call [`crate::Store::bar`] first, so that no host adds meanwhile what this has passed.
    pub fn forget(&self, forget: Forget, embed: Embed) -> Result<Added> {
        // A turn that began before the bar ends before this one.
        exclusively(&*self.store.backend, || self.deliver_unsent())?;
        let mut total = Added::default();
        let mut remove = |batch: Batch| {
            let added = exclusively(&*self.store.backend, || {
                self.deliver_unsent()?;
                self.revise(batch.clone(), embed)
            })?;
            total.removed += added.removed;
            total.withdrawn += added.withdrawn;
            Ok::<_, anyhow::Error>(true)
        };
        for kind in [PAGE, GIVEN] {
            self.store.scan_pages(
                RECORDS,
                &forget.filter(kind),
                RECORDS_PER_TURN,
                |page: Vec<(Id, Wrapped)>| {
                    let mut batch = Batch::default();
                    let ids = if kind == PAGE {
                        &mut batch.forget_pages
                    } else {
                        &mut batch.forget_bitext
                    };
                    for (id, Wrapped { json }) in page {
                        if !json.is_empty() && is_from(kind, &json, |source| forget.covers(source))?
                        {
                            ids.push(id);
                        }
                    }
                    if ids.is_empty() { Ok(true) } else { remove(batch) }
                },
            )?;
        }
        Ok(total)
    }

    pub(super) fn drop_forgotten(&self, batch: &mut Batch) -> Result<usize> {
        Ok(self.store.drop_forgotten(&mut batch.pages, |page| vec![page.source()])?
            + self.store.drop_forgotten(&mut batch.bitext, |pair| pair.sources().into())?)
    }
}
