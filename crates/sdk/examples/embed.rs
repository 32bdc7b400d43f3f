use std::io::Write;

use skiff_sdk::{Answer, Mode, Session, Tool, Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parameters = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    let version =
        Tool::new("Version", "Gives the deployed version of a service.", parameters, |input: Value| async move {
            Ok(format!("{} is at 1.4.2", input["name"]))
        });
    let mut session = Session::builder().mode(Mode::Ask).tool(version).open().await?;

    let task = "Write the deployed version of the billing service to VERSION.";
    let approve = |approval: &skiff_sdk::Approval| if approval.tool == "Bash" { Answer::No } else { Answer::Yes };
    let outcome = session.run(task, approve).await?;

    writeln!(std::io::stdout(), "{:?}: {}\nchanged: {:?}", outcome.status, outcome.text, outcome.files_changed)?;
    Ok(())
}
