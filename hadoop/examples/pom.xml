<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.memloop</groupId>
    <artifactId>memloop-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>memloop-examples</artifactId>

  <properties>
    <output>${project.basedir}/../../target/java/examples</output>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.memloop</groupId>
      <artifactId>memloop-hadoop</artifactId>
      <version>${project.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifest>
              <mainClass>io.memloop.examples.Examples</mainClass>
            </manifest>
          </archive>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
