<?xml version="1.0"?>
<!-- Only a list of JDBC drivers, for Spark and Sqoop. Nothing is built from it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sqarrow</groupId>
  <artifactId>bench-drivers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.postgresql</groupId>
      <artifactId>postgresql</artifactId>
      <version>42.7.13</version>
    </dependency>
    <dependency>
      <groupId>com.mysql</groupId>
      <artifactId>mysql-connector-j</artifactId>
      <version>8.4.0</version>
    </dependency>
  </dependencies>
</project>
