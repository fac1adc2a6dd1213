//! Typed values from the members of a JSON object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::value::RawValue;
use strum::VariantNames;

use super::error::RecordError;
use super::values::work;
use crate::diagnostic::closest;
use crate::metrics::{Labels, Name};

const LONGEST_NAME: usize = 1024;

/// The members, under their usual names.
pub struct Object<'a>(BTreeMap<String, &'a RawValue>);

fn members(raw: &RawValue) -> Result<BTreeMap<String, &RawValue>, RecordError> {
    serde_json::from_str(raw.get()).map_err(|_| RecordError::NotAnObject(raw.get().into()))
}

/// Exports of other programs spell the keys in their own ways.
fn usual_name(mut key: String) -> String {
    key.make_ascii_lowercase();
    match &*key {
        "metricname" => "metric".into(),
        "timestamp" => "time".into(),
        _ => key,
    }
}

/// A string's text, or a number or boolean as it is written. Null is empty.
fn scalar<'a>(key: &str, raw: &'a RawValue) -> Result<Cow<'a, str>, RecordError> {
    let json = raw.get();
    if json.starts_with(['{', '[']) {
        return Err(RecordError::NotAScalar { key: key.into(), found: json.into() });
    }
    if json.starts_with('"') {
        return serde_json::from_str(json).map_err(|_| RecordError::NotText(json.into()));
    }
    Ok(if json == "null" { "" } else { json }.into())
}

impl<'a> Object<'a> {
    pub fn new(raw: &'a RawValue) -> Result<Object<'a>, RecordError> {
        Ok(Object(members(raw)?.into_iter().map(|(key, value)| (usual_name(key), value)).collect()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Refuses any key but these.
    pub fn only(&self, known: &[&str]) -> Result<(), RecordError> {
        let Some(key) = self.0.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
        match closest(key, known.iter().copied()) {
            Some(near) => Err(RecordError::MisspeltKey { key: key.clone(), near: near.into() }),
            None => Err(RecordError::UnknownKey(key.clone())),
        }
    }

    /// None if it is absent, null or empty.
    pub fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>, RecordError> {
        let Some(raw) = self.0.get(key) else { return Ok(None) };
        let text = scalar(key, raw)?;
        Ok(if text.is_empty() { None } else { Some(text) })
    }

    pub fn required(&self, key: &'static str) -> Result<Cow<'a, str>, RecordError> {
        self.text(key)?.ok_or(RecordError::Missing(key))
    }

    pub fn name(&self, key: &'static str) -> Result<Name, RecordError> {
        let text = self.required(key)?;
        if text.len() > LONGEST_NAME {
            return Err(RecordError::TooLong { key, longest: LONGEST_NAME });
        }
        Ok(text.into())
    }

    pub fn choice<T: FromStr + VariantNames>(&self, key: &'static str) -> Result<T, RecordError> {
        let word = self.required(key)?;
        word.parse().map_err(|_| RecordError::NotAChoice { key, found: word.into(), choices: T::VARIANTS })
    }

    pub fn work(&self) -> Result<Option<f64>, RecordError> {
        self.text("work")?.map(|text| work(&text)).transpose()
    }

    pub fn labels(&self) -> Result<Labels, RecordError> {
        let Some(raw) = self.0.get("labels").filter(|raw| raw.get() != "null") else { return Ok(Labels::default()) };
        let members = members(raw)?;
        let mut pairs = Vec::with_capacity(members.len());
        for (name, value) in &members {
            pairs.push((name.as_str(), scalar(name, value)?));
        }
        Ok(Labels::new(pairs.iter().map(|(name, value)| (*name, &**value)))?)
    }
}
