<?xml version="1.0" encoding="UTF-8"?>
<!-- The Java peers of the benchmark: Camel, Artemis's JMS bridge, and the brokers' clients. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>flowbridge.test</groupId>
  <artifactId>peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.artemis</groupId><artifactId>artemis-jakarta-client</artifactId><version>2.57.0</version></dependency>
    <dependency><groupId>org.apache.artemis</groupId><artifactId>artemis-jakarta-server</artifactId><version>2.57.0</version></dependency>
    <dependency><groupId>org.apache.activemq</groupId><artifactId>activemq-client</artifactId><version>6.3.3</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-core</artifactId><version>4.22.3</version></dependency>
    <dependency><groupId>org.apache.camel</groupId><artifactId>camel-jms</artifactId><version>4.22.3</version></dependency>
    <dependency><groupId>com.rabbitmq.jms</groupId><artifactId>rabbitmq-jms</artifactId><version>3.4.0</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
  </dependencies>
</project>
