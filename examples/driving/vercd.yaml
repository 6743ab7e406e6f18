# A driving stack, 16 levels deep, on the SYNTHETIC logs that generate.py writes.
sources:
  logs: {path: logs, description: Synthetic drive logs}

.prepare: &prepare {code: [prepare.py, lib/]}
.infer: &infer {code: [infer.py, lib/]}
.evaluate: &evaluate {code: [evaluate.py, lib/]}
.train: &train
  run: python3 train.py
  code: [train.py, lib/]
  params: {width: 16, steps: 800}
  outputs: [weights.npz]

datasets:
  frames:
    description: Each log as arrays; only new logs are extracted
    run: python3 extract.py
    code: [extract.py, lib/logs.py]
    inputs: {logs: sources/logs}
    each: logs
  tracks:
    run: python3 tracks.py
    code: [tracks.py, lib/logs.py]
    inputs: {frames: datasets/frames}
  split:
    description: Logs that come within 200 m stay together, and old logs stay where they were
    run: >-
      vercd split --index "$VERCD_IN_TRACKS/tracks.csv" --distance 200m
      --logs "$VERCD_IN_FRAMES" --previous "$VERCD_IN_PREVIOUS"
    code: []
    inputs: {tracks: datasets/tracks, frames: datasets/frames, previous: datasets/split/ready}
  labels:
    description: Label statistics, which may not drift from the last good version's
    run: python3 labels.py
    code: [labels.py, lib/logs.py]
    inputs: {split: datasets/split}
    checks:
      - {key: share.*, max_change: 0.05}

  # With each part as a dataset of its own, a new test log trains nothing again.
  train:
    run: ln -s "$VERCD_IN_SPLIT"/train/* "$VERCD_OUT"
    code: []
    inputs: {split: datasets/split}
  test:
    run: ln -s "$VERCD_IN_SPLIT"/test/* "$VERCD_OUT"
    code: []
    inputs: {split: datasets/split}
  validation:
    run: ln -s "$VERCD_IN_SPLIT"/validation/* "$VERCD_OUT"
    code: []
    inputs: {split: datasets/split}

  detection:
    <<: *prepare
    run: python3 prepare.py detection
    inputs: {frames: datasets/train}
  detected:
    <<: *infer
    run: python3 infer.py detection="$VERCD_IN_MODEL"
    inputs: {frames: datasets/train, model: models/detection}
  prediction:
    <<: *prepare
    run: python3 prepare.py prediction
    inputs: {frames: datasets/detected}
  predicted:
    <<: *infer
    run: python3 infer.py prediction="$VERCD_IN_MODEL"
    inputs: {frames: datasets/detected, model: models/prediction}
  planning:
    <<: *prepare
    run: python3 prepare.py planning
    inputs: {frames: datasets/predicted}
  replay:
    <<: *infer
    description: The whole stack's outputs on the test logs
    run: >-
      python3 infer.py detection="$VERCD_IN_STACK/detection"
      prediction="$VERCD_IN_STACK/prediction" planning="$VERCD_IN_STACK/planning"
    inputs: {frames: datasets/test, stack: models/stack}

models:
  detection:
    <<: *train
    description: What the road user ahead is
    inputs: {examples: datasets/detection}
  prediction:
    <<: *train
    description: How far ahead it will be in two seconds
    inputs: {examples: datasets/prediction}
  planning:
    <<: *train
    description: How hard to brake
    inputs: {examples: datasets/planning}
  stack:
    description: The three models that were trained on each other, to be promoted as one
    run: ln -s "$VERCD_IN_DETECTION" "$VERCD_IN_PREDICTION" "$VERCD_IN_PLANNING" "$VERCD_OUT"
    code: []
    inputs: {detection: models/detection, prediction: models/prediction, planning: models/planning}
    checks:
      - {key: missed_braking, in: metrics/system, max: 0.1}

metrics:
  detection:
    <<: *evaluate
    run: python3 evaluate.py detection
    inputs: {model: models/detection, frames: datasets/validation}
  prediction:
    <<: *evaluate
    run: python3 evaluate.py prediction
    inputs: {model: models/prediction, frames: datasets/validation}
  planning:
    <<: *evaluate
    run: python3 evaluate.py planning
    inputs: {model: models/planning, frames: datasets/validation}
  system:
    run: python3 system.py
    code: [system.py, lib/logs.py]
    inputs: {replay: datasets/replay, stack: models/stack}
