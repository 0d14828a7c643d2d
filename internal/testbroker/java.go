package testbroker

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed java/*.java
var javaSources embed.FS

// jarSet is a class path, as patterns of files.
type jarSet []string

// mavenJars are the dependencies of scripts/maven/NAME.xml.
func mavenJars(name string) jarSet { return jarSet{cachePath("jars", name, "*.jar")} }

func debianJars(names ...string) (jars jarSet) {
	for _, name := range names {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	return jars
}

func (s jarSet) files() (files []string, err error) {
	for _, pattern := range s {
		matches, _ := filepath.Glob(pattern)
		if len(matches) == 0 {
			return nil, fmt.Errorf("%s is %w", pattern, errNotInstalled)
		}
		files = append(files, matches...)
	}
	return files, nil
}

// JavaCommand returns a command that runs a program at full speed, on the jars that were installed for the named pom.
// Each class is a file in the java folder of sources, and the first holds main.
func JavaCommand(sources embed.FS, pom string, classes ...string) (*exec.Cmd, error) {
	return javaProgram{sources: sources, classes: classes, jars: mavenJars(pom)}.command(Options{FullSpeed: true}.jvmFlags())
}

type javaProgram struct {
	sources embed.FS
	classes []string // the first holds main
	jars    jarSet
	javax   bool // the sources say jakarta.jms, and this provider has the older name
}

func (o Options) jvmFlags() []string {
	flags := []string{"-Xmx1g", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"}
	if o.FullSpeed {
		return flags
	}
	// Tests are over before the optimising compiler or a parallel collector would pay.
	return append(flags, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
}

func (p javaProgram) command(jvmFlags []string) (*exec.Cmd, error) {
	jars, err := p.jars.files()
	if err != nil {
		return nil, err
	}
	classPath := strings.Join(jars, ":")
	classes, err := p.compile(classPath)
	if err != nil {
		return nil, err
	}
	return exec.Command("java", append(jvmFlags, "-cp", classes+":"+classPath, p.classes[0])...), nil
}

// compile returns the folder of the program's classes, which is cached under a digest of its inputs.
func (p javaProgram) compile(classPath string) (string, error) {
	sources := make([][]byte, len(p.classes))
	for i, class := range p.classes {
		source, err := p.sources.ReadFile("java/" + class + ".java")
		if err != nil {
			return "", err
		}
		if p.javax {
			source = bytes.ReplaceAll(source, []byte("jakarta.jms"), []byte("javax.jms"))
		}
		sources[i] = source
	}
	digest := sha256.Sum256(append(slices.Concat(sources...), classPath...))
	classes := cachePath("classes", fmt.Sprintf("%s-%x", p.classes[0], digest[:8]))
	if _, err := os.Stat(classes); err == nil {
		return classes, nil
	}

	if err := os.MkdirAll(filepath.Dir(classes), 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(classes), "compiling-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	javac := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", classPath)
	javac.Dir = work
	for i, class := range p.classes {
		javac.Args = append(javac.Args, class+".java")
		if err := os.WriteFile(filepath.Join(work, class+".java"), sources[i], 0o644); err != nil {
			return "", err
		}
	}
	if output, err := javac.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling %s: %w\n%s", p.classes[0], err, output)
	}
	if err := os.Rename(work, classes); err != nil && !os.IsExist(err) { // another test program may have been quicker
		return "", err
	}
	return classes, nil
}
