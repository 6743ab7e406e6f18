"""Extracts each log to Parquet. Usage: spark-submit spark_extract.py LOGS_URL OUT_URL"""

import sys

from pyspark.sql import SparkSession, functions

logs, out = sys.argv[1:]
spark = SparkSession.builder.appName("extract").getOrCreate()
rows = spark.read.csv(logs, schema="time LONG, speed LONG, gap LONG, brake LONG", header=True)
drive = functions.regexp_extract("_metadata.file_name", r"\d+", 0)
rows.withColumn("drive", drive).where("speed > 0").write.partitionBy("drive").parquet(out)
spark.stop()
