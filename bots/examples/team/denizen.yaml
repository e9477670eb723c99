# A supervisor and two workers. Copy this folder, then: denizen chat supervisor
# It needs a model that can call tools; name one under `model`, or export your provider's key.
bots: .
blocks:
  - label: board
    description: What each of us has found or decided
    limit: 4000
