datasets:
  logs:
    description: Made-up drives, one CSV file each
    run: python3 generate.py "$VERCD_OUT" "$VERCD_PARAM_DRIVES"
    code: [generate.py]
    params: {drives: 8}
  frames:
    description: The moments at which the car moves, as Parquet with a folder for each drive
    run: spark-submit spark_extract.py "$VERCD_IN_LOGS" "$VERCD_OUT"
    code: [spark_extract.py]
    inputs: {logs: datasets/logs}
    urls: true
    pass_env: [SPARK_CONF_DIR, HADOOP_USER_NAME]
    outputs: [_SUCCESS]

models:
  brake:
    description: Whether to brake, from the speed and the gap ahead
    run: python3 train.py "$VERCD_IN_LOGS" "$VERCD_OUT" "$VERCD_PARAM_EPOCHS"
    code: [train.py, drives.py, onnx_predict.py]
    inputs: {logs: datasets/logs}
    params: {epochs: 20}
    outputs: [weights.safetensors, model.onnx]
    validate: test "$(python3 onnx_predict.py "$VERCD_OUT" 30 5)" = brake
