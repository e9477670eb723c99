"""Files that every later version must load as they are."""

CONFIG = """\
data_dir: data
bots: bots
model:
  name: openai/some-model
  api_base: http://127.0.0.1:8000/v1
  api_key: ${MODEL_KEY}
  context_window: 16000
web: {port: 8300, token: "${CONSOLE_TOKEN}"}
"""
BOT = """\
persona: I am Moss. I keep this community's memory.
policies: Never give medical advice.
privacy: scoped
sleep: {every: 5}
tools: [tools/dice.py]
blocks:
  - {label: lore, description: Running jokes and history, value: "", limit: 5000, read_only: false}
platforms:
  bluesky: {handle: moss.example.com, password: "${BLUESKY_PASSWORD}", service: "https://bsky.social"}
  discord: {token: "${DISCORD_TOKEN}"}
  slack: {bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}"}
"""
VARIABLES = """\
MODEL_KEY=key
CONSOLE_TOKEN=console
BLUESKY_PASSWORD=bluesky
DISCORD_TOKEN=discord
SLACK_BOT_TOKEN=xoxb-slack
SLACK_APP_TOKEN=xapp-slack
"""
