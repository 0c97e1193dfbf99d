//! The Doctor tab: the output of `auxscope doctor --json`.

use report::{Panel, Summary};
use serde_json::{Map, Value, json};

use super::Views;
use crate::query::{Cx, Work};

pub struct DoctorViews;

impl Views for DoctorViews {
    fn tabs(&self, cx: &Cx) -> Vec<&'static str> {
        cx.main.diagnosis.iter().map(|_| "doctor").collect()
    }

    fn summary(&self, cx: &Cx, summary: &mut Summary) -> Work<()> {
        summary
            .files
            .extend(cx.main.diagnosis.iter().map(|(name, _)| name.clone()));
        Ok(())
    }

    fn panels(&self, cx: &Cx, tab: &str, panels: &mut Vec<Panel>) -> Work<()> {
        let shown = cx.main.diagnosis.iter().filter(|_| tab == "doctor");
        panels.extend(shown.flat_map(|(_, diagnosis)| diagnosis.panels()));
        Ok(())
    }

    fn json(&self, cx: &Cx, report: &mut Map<String, Value>) -> Work<()> {
        if let Some((_, diagnosis)) = &cx.main.diagnosis {
            report.entry("format").or_insert("doctor-json".into());
            report.insert("doctor".into(), json!(diagnosis));
        }
        Ok(())
    }
}
