use sangam_sdk::prelude::*;

/// Makes every host call, and notes the answers in `meta`.
#[derive(Deserialize, JsonSchema)]
struct Needy {}

impl Plugin for Needy {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[
        Need::asset("note"),
        Need::keys("seen"),
        Need::classifier("lid"),
        Need::encoder("encoder"),
    ];

    fn process(&self, mut document: Document) -> Result<Outcome<Document>> {
        let id = document.origin.id.clone().unwrap_or_default();
        if host::claim("seen", &[(document.text.clone(), id.clone())]) != [id] {
            return Ok(Outcome::reject("duplicate"));
        }
        let lines: Vec<String> = document.text.lines().map(str::to_owned).collect();
        document.origin.meta.extend([
            ("note".into(), json!(String::from_utf8(host::asset("note"))?)),
            ("lang".into(), json!(host::classify("lid", &lines, 1)[0][0].name)),
            ("dimensions".into(), json!(host::embed("encoder", &lines)[0].len())),
        ]);
        Ok(Outcome::emit(document))
    }
}

export!(Needy);
