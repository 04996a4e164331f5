//! The explanation as one page that needs nothing else.

use amdgpu_passes::explain::Explanation;

#[derive(serde::Serialize)]
struct Data<'a> {
    input: &'a str,
    #[serde(flatten)]
    explanation: &'a Explanation,
}

pub fn render(explanation: &Explanation, input: &str) -> serde_json::Result<String> {
    // Without a `<`, nothing from the input can end the element. The script sets only text.
    let data = serde_json::to_string(&Data { input, explanation })?.replace('<', "\\u003c");
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        chart = include_str!("chart.js"),
        script = include_str!("page.js"),
        data = data
    ))
}
