"""Serves reads by Spark, which brings Hadoop's own HDFS client, codecs and partition discovery."""

import os
from functools import cache
from typing import Any

from protocol import serve
from pyspark.sql import SparkSession
from spelling import spell


@cache
def session() -> Any:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["HADOOP_USER_NAME"] = os.environ["TEST_HDFS_SUPERUSER"]
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        # The queries are tiny, so the optimising compiler would only take a core from the other tests.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.session.timeZone": "UTC",
    }
    return SparkSession.builder.master("local[1]").config(map=dict(settings)).getOrCreate()


def read(file_format: str, url: str) -> dict[str, Any]:
    frame = session().read.format(file_format).load(url)
    as_text = frame.select([frame[index].cast("string") for index in range(len(frame.columns))])
    return {
        "names": frame.columns,
        "types": [kind for _, kind in frame.dtypes],
        "rows": [[spell(value) for value in row] for row in as_text.collect()],
    }


if __name__ == "__main__":
    serve(read)
