package org.apache.kafka.common.utils;

/** Apache's Iceberg connector 1.12 calls this class, which Kafka 4.4 has moved. */
public class AppInfoParser {
  public static String getVersion() {
    return "4.4.0";
  }
}
