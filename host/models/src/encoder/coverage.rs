//! Which languages an encoder is known to serve well.

use super::Encoder;

/// The start of LaBSE's fingerprint.
const LABSE: &str = "693122fa6153751c";
/// By `tests/bench/coverage.py`.
const LABSE_LANGS: &str = "
    ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn ajp_Arab als_Latn amh_Ethi apc_Arab arb_Arab
    ars_Arab ary_Arab arz_Arab asm_Beng ast_Latn awa_Deva azj_Latn bak_Cyrl ban_Latn bel_Cyrl
    ben_Beng bho_Deva bjn_Latn bod_Tibt bos_Latn bul_Cyrl cat_Latn ceb_Latn ces_Latn crh_Latn
    cym_Latn dan_Latn deu_Latn ell_Grek eng_Latn epo_Latn est_Latn eus_Latn fao_Latn fin_Latn
    fra_Latn fur_Latn gla_Latn gle_Latn glg_Latn guj_Gujr hat_Latn hau_Latn heb_Hebr hin_Deva
    hne_Deva hrv_Latn hun_Latn hye_Armn ibo_Latn ilo_Latn ind_Latn isl_Latn ita_Latn jav_Latn
    jpn_Jpan kan_Knda kas_Arab kat_Geor kaz_Cyrl kea_Latn khk_Cyrl khm_Khmr kin_Latn kir_Cyrl
    kmr_Latn kor_Hang lao_Laoo lij_Latn lim_Latn lit_Latn lmo_Latn ltg_Latn ltz_Latn lvs_Latn
    mag_Deva mai_Deva mal_Mlym mar_Deva min_Latn mkd_Cyrl mlt_Latn mri_Latn mya_Mymr nld_Latn
    nno_Latn nob_Latn npi_Deva nso_Latn nya_Latn oci_Latn ory_Orya pag_Latn pan_Guru pap_Latn
    pbt_Arab pes_Arab plt_Latn pol_Latn por_Latn prs_Arab ron_Latn run_Latn rus_Cyrl san_Deva
    scn_Latn sin_Sinh slk_Latn slv_Latn smo_Latn sna_Latn snd_Arab som_Latn sot_Latn spa_Latn
    srd_Latn srp_Cyrl ssw_Latn sun_Latn swe_Latn swh_Latn szl_Latn tam_Taml tat_Cyrl tel_Telu
    tgk_Cyrl tgl_Latn tha_Thai tsn_Latn tuk_Latn tum_Latn tur_Latn uig_Arab ukr_Cyrl urd_Arab
    uzn_Latn vec_Latn vie_Latn war_Latn xho_Latn ydd_Hebr yor_Latn yue_Hant zho_Hans zho_Hant
    zsm_Latn zul_Latn";

impl Encoder {
    pub(super) fn is_labse(&self) -> bool {
        self.prepared.fingerprint.starts_with(LABSE)
    }

    /// `lang` is a tag like `hin_Deva`. `None` for an encoder that was never measured.
    pub fn is_good_at(&self, lang: &str) -> Option<bool> {
        let is_listed = LABSE_LANGS.split_whitespace().any(|listed| listed == lang);
        let is_adapted = self.adapter.as_ref().is_some_and(|adapter| adapter.knows(lang));
        (is_adapted || self.is_labse()).then_some(is_listed || is_adapted)
    }
}
