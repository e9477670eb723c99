# yaml-language-server: $schema=denizen.schema.json
data_dir: data  # all that the bots remember
bots: bots      # a file for each bot

# `auto` uses a provider's key from the environment or .env, else a running Ollama, else a small
# demo model. For a bot that you leave running, name one:
#
# model:
#   name: anthropic/claude-haiku-latest  # any litellm name
#   api_key: ${ANTHROPIC_API_KEY}
#   fallbacks: [openai/gpt-mini-latest]
model: auto
